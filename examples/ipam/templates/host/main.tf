variable "subnet" {
  description = "The subnet to take an address from. It counts only when the stack is made."
  type        = string
  default     = "office"
}

variable "address" {
  description = "The block fills this in from the IPAM."
  type        = string
  default     = ""
}

variable "role" {
  description = "What the host is for. The role broken fails, to show the address being released."
  type        = string
  default     = "web"
}

resource "terraform_data" "host" {
  input = { address = var.address, subnet = var.subnet, role = var.role }

  lifecycle {
    postcondition {
      condition     = self.output.role != "broken"
      error_message = "The host did not come up."
    }
  }
}

output "address" {
  value = terraform_data.host.output.address
}
