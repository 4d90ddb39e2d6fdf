variable "name" {
  description = "The name of the instance."
  type        = string
}

variable "size" {
  description = "The instance type."
  type        = string
  default     = "t3.micro"

  validation {
    condition     = contains(["t3.micro", "t3.small", "t3.medium"], var.size)
    error_message = "The size is t3.micro, t3.small or t3.medium."
  }
}

variable "cidr" {
  description = "The addresses of the network."
  type        = string
  default     = "10.20.0.0/16"

  validation {
    condition     = can(cidrsubnet(var.cidr, 4, 0))
    error_message = "That is not a CIDR block with room for a subnet."
  }
}

variable "tags" {
  description = "Tags for every resource."
  type        = map(string)
  default     = {}
}

variable "key_id" {
  type = string
}

variable "key_secret" {
  type = string
}

variable "aws_region" {
  type = string
}
