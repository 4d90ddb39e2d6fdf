# The apply waits at the gate until `dir` has the file `go`, and at its end until it has `end`. The waits ignore
# SIGINT. The other resources each add a line to a file in `dir`: the outside truth.
variable "dir" { type = string }
variable "more" { default = 1 }

resource "terraform_data" "first" {
  provisioner "local-exec" { command = "echo made >> '${var.dir}/first'" }
}

resource "terraform_data" "gate" {
  count      = var.more
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "trap '' INT TERM; (until test -e '${var.dir}/go'; do sleep 0.2; done) & wait" }
}

resource "terraform_data" "second" {
  count      = var.more
  depends_on = [terraform_data.gate]
  provisioner "local-exec" { command = "echo made >> '${var.dir}/second'" }
}

resource "terraform_data" "last" {
  count      = var.more
  depends_on = [terraform_data.second]
  provisioner "local-exec" { command = "trap '' INT TERM; (until test -e '${var.dir}/end'; do sleep 0.2; done) & wait" }
}

output "more" { value = var.more }
