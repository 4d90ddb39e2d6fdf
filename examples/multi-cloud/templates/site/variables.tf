variable "name" {
  description = "The name of the site."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9-]{0,39}$", var.name))
    error_message = "The name has up to 40 small letters, digits and hyphens, with no hyphen first."
  }
}

variable "platforms" {
  description = "Where the site is."
  type        = list(string)
  default     = ["aws", "shelf"]

  validation {
    condition     = alltrue([for platform in var.platforms : contains(["aws", "aws-west", "shelf"], platform)])
    error_message = "Each platform is aws, aws-west or shelf."
  }

  validation {
    condition     = length(var.platforms) > 0
    error_message = "Choose at least one platform."
  }
}

variable "size" {
  description = "How many addresses each network has, and how much the bucket may hold."
  type        = string
  default     = "small"

  validation {
    condition     = contains(["small", "medium", "large"], var.size)
    error_message = "The size is small, medium or large."
  }
}
