variable "name" { type = string }

variable "size" {
  type    = number
  default = 1
}

variable "zones" {
  type    = list(string)
  default = []
}

variable "labels" { default = { team = "none" } }
variable "policy" { default = "" }
variable "internal" { default = "" }

variable "password" {
  default   = "unset"
  sensitive = true
}

resource "terraform_data" "web" { input = var.name }

output "given" { value = [var.name, var.size, var.zones, var.labels, var.policy] }
