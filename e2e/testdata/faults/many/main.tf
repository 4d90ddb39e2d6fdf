# Each resource writes a file in `dir`: the outside truth.
variable "dir" { type = string }

resource "terraform_data" "file" {
  count = 300
  provisioner "local-exec" { command = ": > '${var.dir}/${count.index}'" }
}

# However late the kill comes, the apply has not ended.
resource "terraform_data" "last" {
  depends_on = [terraform_data.file]
  provisioner "local-exec" { command = "sleep 600" }
}
