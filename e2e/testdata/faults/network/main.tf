# Each resource is tagged with its stack and address, so that the cloud's inventory can be read without the state.
variable "stack" { type = string }

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Stack = var.stack, Address = "aws_vpc.main" }
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
  tags   = { Stack = var.stack, Address = "aws_internet_gateway.main" }
}

resource "aws_security_group" "main" {
  vpc_id = aws_vpc.main.id
  tags   = { Stack = var.stack, Address = "aws_security_group.main" }
}

resource "aws_subnet" "first" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
  tags       = { Stack = var.stack, Address = "aws_subnet.first" }
}

resource "aws_route_table" "main" {
  depends_on = [aws_internet_gateway.main]
  vpc_id     = aws_vpc.main.id
  tags       = { Stack = var.stack, Address = "aws_route_table.main" }
}

resource "aws_subnet" "second" {
  depends_on = [aws_subnet.first]
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.2.0/24"
  tags       = { Stack = var.stack, Address = "aws_subnet.second" }
}
