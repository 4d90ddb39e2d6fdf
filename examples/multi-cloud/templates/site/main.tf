locals {
  # What each size means on each cloud.
  sizes = {
    small  = { aws_prefix = 24, shelf_quota_gb = 10 }
    medium = { aws_prefix = 20, shelf_quota_gb = 100 }
    large  = { aws_prefix = 16, shelf_quota_gb = 1000 }
  }
  size = local.sizes[var.size]
}

resource "aws_vpc" "main" {
  count = contains(var.platforms, "aws") ? 1 : 0

  cidr_block = "10.30.0.0/${local.size.aws_prefix}"
  tags       = { Name = var.name }
}

resource "aws_vpc" "west" {
  count    = contains(var.platforms, "aws-west") ? 1 : 0
  provider = aws.west

  cidr_block = "10.31.0.0/${local.size.aws_prefix}"
  tags       = { Name = "${var.name}-west" }
}

resource "shelf_bucket" "files" {
  count = contains(var.platforms, "shelf") ? 1 : 0

  name     = "${var.name}-files"
  quota_gb = local.size.shelf_quota_gb
}

output "ids" {
  description = "By platform, the id of what was made there."
  value = merge(
    { for vpc in aws_vpc.main : "aws" => vpc.id },
    { for vpc in aws_vpc.west : "aws-west" => vpc.id },
    { for bucket in shelf_bucket.files : "shelf" => bucket.id },
  )
}
