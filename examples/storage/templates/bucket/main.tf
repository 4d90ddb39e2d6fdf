terraform {
  required_providers {
    shelf = {
      source  = "example.com/cmpd/shelf"
      version = "~> 1.0"
    }
  }
}

# cmpd fills the variables that feed these two arguments, and leaves them out of the form.
provider "shelf" {
  token  = var.shelf_token
  region = var.shelf_region
}

variable "name" {
  description = "The name of the bucket."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9-]{0,62}$", var.name))
    error_message = "The name has up to 63 small letters, digits and hyphens, with no hyphen first."
  }
}

variable "quota_gb" {
  description = "How much it may hold, in GB."
  type        = number
  default     = 10

  validation {
    condition     = var.quota_gb >= 1 && floor(var.quota_gb) == var.quota_gb
    error_message = "The quota is a whole number, and at least 1."
  }
}

variable "shelf_token" {
  type      = string
  sensitive = true
}

variable "shelf_region" {
  type = string
}

resource "shelf_bucket" "main" {
  name     = var.name
  quota_gb = var.quota_gb
}

output "bucket_id" {
  value = shelf_bucket.main.id
}
