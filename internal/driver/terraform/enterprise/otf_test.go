package enterprise_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

// startOTF gives the address of a new one, which has the tests' engine. What it would fetch, a proxy refuses.
func startOTF(t *testing.T) *url.URL {
	program, dir := InCheckout(".tools/otf/bin/otfd"), t.TempDir()
	if !Exists(program) {
		t.Fatal("scripts/test --peers builds OTF")
	}
	// The first is the version that OTF takes when it can't ask for the newest.
	for _, version := range []string{"1.14.9", "1.15.5"} {
		NoErrors(t, os.Mkdir(filepath.Join(dir, version), 0o700),
			os.Symlink(InCheckout(".tools/aws/bin/terraform"), filepath.Join(dir, version, "terraform")))
	}
	noNetwork := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(noNetwork.Close)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()

	log := Must(os.Create(filepath.Join(dir, "log")))
	otfd := exec.Command(program, "--address", address, "--hostname", address, "--database", pgtest.Empty(t),
		"--secret", strings.Repeat("ab", 16), "--site-token", token, "--engine-bins-dir", dir, "--concurrency", "20")
	otfd.Stdout, otfd.Stderr = log, log
	otfd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "CHECKPOINT_DISABLE=1",
		"HTTPS_PROXY=" + noNetwork.URL, "HTTP_PROXY=" + noNetwork.URL,
	}
	NoErrors(t, otfd.Start())
	t.Cleanup(func() {
		_ = otfd.Process.Kill()
		_ = otfd.Wait()
		if log.Close(); t.Failed() {
			t.Log("OTF's log:\n" + jsonval.Shorten(string(Must(os.ReadFile(log.Name()))), 3000))
		}
	})
	Eventually(t, "OTF listens", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return &url.URL{Scheme: "http", Host: address}
}

// inOTF gives a new organization.
func inOTF(t *testing.T, otf *url.URL) *service {
	s := newService(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(otf)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	s.organization = "org-" + strings.ToLower(rand.Text())
	s.finishSlow = func() { NoErrors(t, os.WriteFile(s.goOn, nil, 0o600)) }
	t.Cleanup(s.finishSlow)
	Must(s.api.Organizations.Create(t.Context(), tfe.OrganizationCreateOptions{Name: &s.organization, Email: new("a@example.com")}))
	return s
}

func TestPeerOTFWithRealEngines(t *testing.T) {
	t.Parallel()
	otf := startOTF(t)
	runScenarios(t, func(t *testing.T) *service { return inOTF(t, otf) })
	t.Run("ValuesAndFilesArriveAsTheyAre", func(t *testing.T) {
		t.Parallel()
		hcp := inOTF(t, otf)
		s := hcp.serve()
		s.Apply(hcp.provider(Write(t, "shared/main.tf", `output "word" { value = file("${path.module}/word") }`, "shared/word", "hello",
			"envs/app/main.tf", `
				terraform {
				  backend "s3" {}
				}
				variable "value" { type = any }
				module "shared" { source = "../../shared" }
				resource "terraform_data" "made" {
				  for_each = toset(keys(var.value))
				  provisioner "local-exec" { command = "echo printed for $TFC_WORKSPACE_NAME" }
				}
				output "text" { value = [var.value, module.shared.word] }`)) +
			"\n---\n{kind: CatalogItem, name: app, config_provider: hcp, template: envs/app, engine_version: 1.15.5}")
		value := Object{"for": []any{"${a} $${b} %{c} \"\\\n\t\a é", nil, true, Number("12345678901234567890")}, "b: c": Object{}}
		order := s.Order("app", "app", Object{"value": value}, "succeeded")
		Equal(t, said(s), jsonval.Text([]any{value, "hello"}))
		Contains(t, s.OrderLog(order), `terraform_data.made["b: c"]: (local-exec): printed for cmpd-app-`)
		Equal(t, hcp.onlyWorkspace().TerraformVersion, "1.15.5")

		address := `terraform_data.made["for"]`
		order = s.Operate("app", Object{"operation": "UpdateStack", "replace": []string{address}, "target": []string{address}}, "succeeded")
		Equal(t, ChangesOf(s.Get("/orders/"+order.Text("id")), "changes"), fmt.Sprintf("[%q]", "replace "+address))
		Contains(t, s.CLI("credential", "test", "hcp-token"), "passed", "sees the organization "+hcp.organization)
	})
}
