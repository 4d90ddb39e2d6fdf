package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestASecretThatIsAKeyIsMaskedInAddresses(t *testing.T) {
	s := StartProcess(t)
	s.Publish("app", Write(t, "part/main.tf", `resource "terraform_data" "inner" {}`, "main.tf", `
variable "password" { sensitive = true }
resource "terraform_data" "outer" { for_each = toset([nonsensitive(var.password)]) }
module "part" {
  source   = "./part"
  for_each = toset([nonsensitive(var.password)])
}`))
	s.Order("app", "a", Object{"password": "canary-in-a-key"}, "succeeded")
	Equal(t, s.CIs("stack=a", "address"),
		`["module.part[\"(sensitive)\"].terraform_data.inner","terraform_data.outer[\"(sensitive)\"]"]`)
	s.Hidden("canary-in-a-key")
}
