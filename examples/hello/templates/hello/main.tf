variable "name" {
  description = "Who to greet."
  type        = string
}

variable "language" {
  description = "The language of the greeting."
  type        = string
  default     = "en"

  validation {
    condition     = contains(["en", "de", "fr"], var.language)
    error_message = "The language is en, de or fr."
  }
}

locals {
  greetings = { en = "Hello", de = "Hallo", fr = "Bonjour" }
}

resource "terraform_data" "word" {
  input = local.greetings[var.language]
}

resource "terraform_data" "greeting" {
  input = "${terraform_data.word.output}, ${var.name}!"
}

output "greeting" {
  value = terraform_data.greeting.output
}
