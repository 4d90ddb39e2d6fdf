package enterprise_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/driver/drivertest"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestMain(m *testing.M) { Main(m) }

const (
	token  = "token-for-the-service"
	secret = "a-password-of-the-stack"
)

// template is that of the conformance suite. Its slow resource waits for a file.
const template = `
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
  provisioner "local-exec" { command = "until [ -e \"$GO_ON\" ]; do sleep 0.1; done" }
}

output "text" { value = var.text }
`

// service is the stand-in or OTF, behind a front that can fail calls.
type service struct {
	t     *testing.T
	front *httptest.Server
	// api is how somebody else uses it, whom the front leaves alone.
	api          *tfe.Client
	organization string
	// goOn is the file for which the template's slow resource waits, and finishSlow lets that go on.
	goOn       string
	finishSlow func()

	frontMu sync.Mutex
	fault   fault
}

// fault answers a call of cmpd's in the service's place, and may pass it on.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

func newService(t *testing.T, next http.Handler) *service {
	s := &service{t: t, organization: "acme", goOn: t.TempDir() + "/go-on"}
	s.front = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.frontMu.Lock()
		fault := s.fault
		s.frontMu.Unlock()
		if fault == nil || r.Header.Get("From") != "" {
			next.ServeHTTP(w, r)
		} else {
			fault(w, r, next)
		}
	}))
	t.Cleanup(s.front.Close)
	s.api = Must(tfe.NewClient(&tfe.Config{
		Address: s.front.URL, Token: token, HTTPClient: s.front.Client(), Headers: http.Header{"From": {"test"}},
	}))
	return s
}

func (s *service) fail(with fault) {
	s.frontMu.Lock()
	defer s.frontMu.Unlock()
	s.fault = with
}

func (s *service) certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.front.Certificate().Raw}))
}

func (s *service) subject() drivertest.Subject {
	return drivertest.Subject{
		Driver: terraform.Driver{ServicePoll: 40 * time.Millisecond}, Engine: "terraform", Path: "sound", BrokenPath: "broken",
		Files: map[string]string{"sound/main.tf": template, "broken/main.tf": "\n\nvariable {}\n"},
		Env:   map[string]any{"GO_ON": s.goOn}, Finish: s.finishSlow,
		Place: driver.Place{
			Address: s.front.URL, Organization: s.organization,
			Credential: map[string]string{"token": token, "ca_certificate": s.certificate()},
		},
	}
}

func (s *service) provider(source string) string {
	return fmt.Sprintf("{kind: ConfigProvider, name: hcp, type: enterprise, url: %q, organization: %s, credential: hcp-token, source: %q}",
		s.front.URL, s.organization, source)
}

// serve gives a cmpd whose item app runs in the service.
func (s *service) serve() *Server {
	server := NewServer(s.t, "--offline").StartSeeded()
	server.Apply(strings.Join([]string{
		fmt.Sprintf("{kind: Credential, name: hcp-token, type: tfe, fields: {token: %s, ca_certificate: %q}}", token, s.certificate()),
		fmt.Sprintf("{kind: ServiceAccount, name: local, cloud: local, env: {GO_ON: %q}}", s.goOn),
		s.provider(Write(s.t, "app/main.tf", template, "other/main.tf", "")),
		"{kind: CatalogItem, name: app, config_provider: hcp, template: app}",
	}, "\n---\n"))
	return server
}

func (s *service) workspaces() []*tfe.Workspace {
	return Must(s.api.Workspaces.List(s.t.Context(), s.organization, nil)).Items
}

func (s *service) onlyWorkspace() *tfe.Workspace {
	s.t.Helper()
	all := s.workspaces()
	if len(all) != 1 {
		s.t.Fatalf("there are %d workspaces", len(all))
	}
	return all[0]
}

// statuses gives those of the only workspace's runs that do more than plan, oldest first.
func (s *service) statuses() (statuses []string) {
	for options := (&tfe.RunListOptions{}); ; {
		list := Must(s.api.Runs.List(s.t.Context(), s.onlyWorkspace().ID, options))
		for _, run := range list.Items {
			if !run.PlanOnly {
				statuses = slices.Insert(statuses, 0, string(run.Status))
			}
		}
		if options.PageNumber = list.NextPage; options.PageNumber == 0 {
			return statuses
		}
	}
}

// variables describes those of the only workspace, with a * for the value of a sensitive one.
func (s *service) variables() (described []string) {
	for _, v := range s.listVariables() {
		described = append(described, v.Key+"="+map[bool]string{true: "*", false: v.Value}[v.Sensitive])
	}
	slices.Sort(described)
	return described
}

func (s *service) listVariables() (all []*tfe.Variable) {
	for options := (&tfe.VariableListOptions{}); ; {
		list := Must(s.api.Variables.List(s.t.Context(), s.onlyWorkspace().ID, options))
		if all = append(all, list.Items...); list.Pagination == nil || list.NextPage == 0 {
			return all
		}
		options.PageNumber = list.NextPage
	}
}

// setText changes a variable, as somebody might in the service.
func (s *service) setText(text string) {
	for _, v := range s.listVariables() {
		if v.Key == "text" {
			Must(s.api.Variables.Update(s.t.Context(), s.onlyWorkspace().ID, v.ID, tfe.VariableUpdateOptions{Value: new(`"` + text + `"`)}))
		}
	}
}

// planBehindItsBack queues a run that cmpd doesn't know of, and gives the function that applies it.
func (s *service) planBehindItsBack() (apply func()) {
	ctx := s.t.Context()
	options := tfe.RunCreateOptions{Workspace: &tfe.Workspace{ID: s.onlyWorkspace().ID}}
	// OTF would take the last upload, even one that was only for a plan.
	for _, earlier := range Must(s.api.Runs.List(ctx, options.Workspace.ID, nil)).Items {
		if !earlier.PlanOnly {
			options.ConfigurationVersion = earlier.ConfigurationVersion
		}
	}
	run := Must(s.api.Runs.Create(ctx, options))
	await := func(status tfe.RunStatus) {
		Eventually(s.t, "the run is "+string(status), func() bool { return Must(s.api.Runs.Read(ctx, run.ID)).Status == status })
	}
	await(tfe.RunPlanned)
	return func() {
		NoErrors(s.t, s.api.Runs.Apply(ctx, run.ID, tfe.RunApplyOptions{}))
		await(tfe.RunApplied)
	}
}

// losingAnswers carries out each call that changes something, and the first time hangs up instead of answering.
func losingAnswers() (_ fault, lost func() []string) {
	var mu sync.Mutex
	seen, kinds := map[string]bool{}, map[string]bool{}
	id := regexp.MustCompile(`/(ws|run|var|cv)-[^/]+|/signed.*|/organizations/[^/]+`)
	lose := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body := Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		kind, key := r.Method+" "+id.ReplaceAllString(strings.TrimPrefix(r.URL.Path, "/api/v2"), ""), r.Method+r.URL.Path+string(body)
		if r.Method == http.MethodPut {
			key = r.Method
		}
		mu.Lock()
		isLost := r.Method != http.MethodGet && !seen[key]
		if seen[key] = true; isLost {
			kinds[kind] = true
		}
		mu.Unlock()
		if !isLost {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	return lose, func() (all []string) {
		mu.Lock()
		defer mu.Unlock()
		for kind := range kinds {
			all = append(all, kind)
		}
		slices.Sort(all)
		return all
	}
}

func once(t *testing.T, log string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if n := strings.Count(log, part); n != 1 {
			t.Errorf("the log has %q %d times:\n%s", part, n, log)
		}
	}
}

func said(s *Server) string { return jsonval.Text(s.Stack("app").At("outputs.text").Any) }

// awaitLog does not wait on for an order that has ended.
func awaitLog(s *Server, order Value, part string) {
	s.T.Helper()
	Eventually(s.T, "the log has "+part, func() bool {
		hasEnded := s.Get("/orders/"+order.Text("id")).Text("finished_at") != ""
		log := s.OrderLog(order)
		if hasEnded && !strings.Contains(log, part) {
			s.T.Fatalf("the order has ended without %q:\n%s", part, log)
		}
		return strings.Contains(log, part)
	})
}
