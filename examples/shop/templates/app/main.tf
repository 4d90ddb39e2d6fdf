terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

variable "name" {
  type = string
}

variable "size" {
  description = "The instance type."
  type        = string
  default     = "t3.micro"
}

variable "subnet" {
  description = "The id of its subnet."
  type        = string
}

variable "queue" {
  description = "The ARN of the queue that it takes its jobs from."
  type        = string
}

data "aws_ami" "linux" {
  owners      = ["amazon"]
  most_recent = true

  filter {
    name   = "name"
    values = ["al2023-ami-2023*-x86_64"]
  }
}

resource "aws_instance" "app" {
  ami           = data.aws_ami.linux.id
  instance_type = var.size
  subnet_id     = var.subnet
  tags          = { Name = var.name, Queue = var.queue }
}

output "private_ip" {
  value = aws_instance.app.private_ip
}
