variable "name" {
  description = "The name of the service."
  type        = string
}

locals {
  # The catalog item sets the workspace, so a requester can't pick another one's settings.
  settings = yamldecode(file("${path.module}/env/${terraform.workspace}/settings.yaml"))
}

resource "terraform_data" "replica" {
  count = local.settings.replicas

  input = {
    host      = "${var.name}-${count.index + 1}.${local.settings.domain}"
    log_level = local.settings.log_level
  }
}

output "workspace" {
  value = terraform.workspace
}

output "hosts" {
  value = terraform_data.replica[*].output.host
}

output "log_level" {
  value = local.settings.log_level
}
