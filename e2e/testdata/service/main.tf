variable "name" {
  type        = string
  description = "What the service is called."
  validation {
    condition     = can(regex("^[a-z]+$", var.name))
    error_message = "Use small letters only, please."
  }
}
variable "password" {
  type      = string
  sensitive = true
}
variable "listeners" {
  description = "Where it takes connections."
  type        = list(object({ port = number, tls = optional(bool, true), hosts = optional(list(string)) }))
}
variable "tier" {
  type    = string
  default = "trial"
  validation {
    condition     = contains(["trial", "standard"], var.tier)
    error_message = "No such tier."
  }
}
variable "plan" {
  type    = string
  default = "free"
}
variable "replicas" {
  type        = number
  description = "How many copies run."
  default     = 2
}
variable "public" {
  type        = bool
  description = "Whether it can be reached from outside."
  default     = false
}
variable "tags" {
  type    = map(string)
  default = {}
}
variable "quota" {
  type    = number
  default = 1
}
variable "note" {
  type    = string
  default = null
}
variable "extra" { default = null }

resource "terraform_data" "network" { input = var.name }
resource "terraform_data" "database" { input = terraform_data.network.id }
resource "terraform_data" "replica" {
  count = var.replicas
  input = { database = terraform_data.database.id, plan = var.plan }
}

output "given" {
  value = { listeners = var.listeners, plan = var.plan, public = var.public, quota = var.quota, tags = var.tags, note = var.note }
}
output "url" { value = "https://${var.name}.example.com" }
output "password" {
  value     = var.password
  sensitive = true
}
