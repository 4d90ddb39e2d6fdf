variable "name" { type = string }
variable "size" { default = "huge" }
variable "owner" { default = "nobody" }
variable "stage" { type = string }
variable "debug" { default = false }
variable "expert" { default = 1 }
variable "password" { sensitive = true }
variable "old" {
  type    = "list"
  default = ["quoted type"]
}
variable "least" { default = 1 }
variable "most" {
  default = 5
  validation {
    condition     = var.most >= var.least
    error_message = "The most is below the least, ${var.least}."
  }
}
output "all" { value = [var.name, var.size, var.owner, var.stage, var.debug, var.expert, var.old[0], nonsensitive(md5(var.password))] }
