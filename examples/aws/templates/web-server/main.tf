terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

# cmpd fills the variables that feed these three arguments, whatever their names.
provider "aws" {
  access_key = var.key_id
  secret_key = var.key_secret
  region     = var.aws_region
}

data "aws_ami" "linux" {
  owners      = ["amazon"]
  most_recent = true

  filter {
    name   = "name"
    values = ["al2023-ami-2023*-x86_64"]
  }
}

resource "aws_vpc" "main" {
  cidr_block = var.cidr
  tags       = merge(var.tags, { Name = "${var.name}-network" })
}

resource "aws_subnet" "main" {
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(var.cidr, 4, 0)
  tags       = merge(var.tags, { Name = "${var.name}-subnet" })
}

resource "aws_security_group" "web" {
  name        = "${var.name}-web"
  description = "HTTPS from inside the network"
  vpc_id      = aws_vpc.main.id
  tags        = var.tags

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [var.cidr]
  }
}

resource "aws_instance" "web" {
  ami                    = data.aws_ami.linux.id
  instance_type          = var.size
  subnet_id              = aws_subnet.main.id
  vpc_security_group_ids = [aws_security_group.web.id]
  tags                   = merge(var.tags, { Name = var.name })
}

output "instance_id" {
  value = aws_instance.web.id
}

output "private_ip" {
  value = aws_instance.web.private_ip
}
