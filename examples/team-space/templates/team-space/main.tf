variable "name" {
  type = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{1,30}$", var.name))
    error_message = "A name has 2 to 31 small letters, digits and hyphens."
  }
}

variable "tier" {
  type    = string
  default = "trial"

  validation {
    condition     = contains(["trial", "standard"], var.tier)
    error_message = "The tier is trial or standard."
  }
}

variable "plan" {
  type    = string
  default = "free"
}

variable "members" {
  description = "By user name."
  type        = map(object({ admin = optional(bool, false), storage_gb = optional(number, 5) }))
  default     = {}
}

variable "managed_by" {
  type = string
}

resource "terraform_data" "space" {
  input = { name = var.name, tier = var.tier, plan = var.plan, managed_by = var.managed_by }
}

resource "terraform_data" "member" {
  for_each = var.members
  input    = merge(each.value, { space = terraform_data.space.id })
}

output "storage_gb" {
  value = sum(concat([0], [for member in var.members : member.storage_gb]))
}
