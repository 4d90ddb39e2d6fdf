terraform {
  required_providers {
    external = {
      source  = "hashicorp/external"
      version = "~> 2.3"
    }
  }
}

variable "name" {
  description = "The name of the host."
  type        = string
}

variable "team" {
  description = "The team that pays for it, such as web or data."
  type        = string
}

# The script is run directly, so it needs its run bit, which cmpd keeps.
data "external" "team" {
  program = ["${path.module}/find-team.sh", var.team]
}

resource "terraform_data" "host" {
  input = merge(data.external.team.result, { name = var.name })
}

output "tags" {
  value = terraform_data.host.output
}
