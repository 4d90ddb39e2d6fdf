package terraform

import (
	"os"
	"path/filepath"
	"testing"

	"cmpd/internal/driver/drivertest"
)

const suitesTemplate = `
variable "text" {
  type    = string
  default = "one"
}
variable "secret" {
  type      = string
  default   = "none"
  sensitive = true
}
variable "fail" {
  type    = string
  default = "no"
}
variable "slow" {
  type    = string
  default = "no"
}

resource "terraform_data" "main" {
  input = { text = var.text, secret = var.secret }
}
resource "terraform_data" "failing" {
  count = var.fail == "yes" ? 1 : 0
  provisioner "local-exec" { command = "exit 1" }
}
resource "terraform_data" "slow" {
  count = var.slow == "yes" ? 1 : 0
  provisioner "local-exec" { command = "until [ -e \"$FINISHED\" ]; do sleep 0.1; done" }
}

output "text" { value = var.text }
`

func TestTheDriverConformsWithRealEngines(t *testing.T) {
	engineDir, err := filepath.Abs("../../../.tools/aws/bin")
	succeed(t, err)
	if _, err := os.Stat(filepath.Join(engineDir, "terraform")); err != nil {
		t.Fatalf("scripts/test installs Terraform: %v", err)
	}
	drivertest.Conformance(t, func(t *testing.T) drivertest.Subject {
		return drivertest.Subject{
			Driver: onThisMachine(t, engineDir), Engine: "terraform", Path: "sound", BrokenPath: "broken",
			Files: map[string]string{"sound/main.tf": suitesTemplate, "broken/main.tf": "\n\nvariable {}\n"},
		}
	})
}
