variable "image" {
  description = "The id of the AMI."
  type        = string
}

variable "size" {
  type    = string
  default = "t3.micro"
}

variable "power" {
  type    = string
  default = "running"
}

resource "aws_instance" "this" {
  ami           = var.image
  instance_type = var.size
}

resource "aws_ec2_instance_state" "this" {
  instance_id = aws_instance.this.id
  state       = var.power
}

output "instance_id" { value = aws_instance.this.id }
output "power" { value = aws_ec2_instance_state.this.state }
