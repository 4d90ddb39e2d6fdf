terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
    shelf = {
      source  = "example.com/cmpd/shelf"
      version = "~> 1.0"
    }
  }
}

# Nothing here names a key or a region: the order gives aws, aws.west and shelf an account and a location each.
# Terraform signs in to all three, also to one that platforms leaves out.
provider "aws" {
  alias = "west"
}
