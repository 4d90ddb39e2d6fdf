// Package e2e tests cmpd as its users meet it: a server process with real engines, its REST API and its CLI.
package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cmpd/internal/cli"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/process"
)

const (
	token  = "token-of-the-tests"
	asMain = "CMPD_TEST_AS_MAIN"
	// quickChildren names a cmpd without the race detector, which starts ten times sooner. If scripts/test gives one,
	// it is the supervisor and script runner of each `cmpd serve`. Those of `cmpd worker` stay under the detector.
	quickChildren = "CMPD_TEST_CHILDREN"
)

// The test binary is also the server, the supervisor and the script runner, so all of them run under -race.
func TestMain(m *testing.M) {
	if process.Role() != "" || os.Getenv(asMain) != "" {
		process.Self = cmp.Or(os.Getenv(quickChildren), process.Self)
		os.Exit(cli.Main())
	}
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tool gives a path under .tools, which scripts/test fills.
func tool(t testing.TB, path string) string {
	t.Helper()
	path = must(filepath.Abs(filepath.Join("..", ".tools", path)))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing: scripts/test installs it", path)
	}
	return path
}

// eventually asks less often where asking is dear.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for asked := time.Now(); !holds(); asked = time.Now() {
		if asked.After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(min(20*time.Millisecond+8*time.Since(asked), 250*time.Millisecond))
	}
}

// server is a cmpd process.
type server struct {
	t           testing.TB
	url         string
	dir         string
	databaseURL string
	args, env   []string
	// isWorker makes it `cmpd worker`, which has no url.
	isWorker bool
	// clientEnv is added to the CLI's environment.
	clientEnv map[string]string
	cmd       *exec.Cmd
	exited    <-chan error
	// replies holds all that the server has answered.
	replies bytes.Buffer
}

// newServer makes a server that is not yet started, on its private PostgreSQL.
func newServer(t testing.TB, args ...string) *server {
	s := &server{t: t, dir: t.TempDir(), args: args, clientEnv: map[string]string{}}
	if newest := "../.tools/aws/bin"; exists(newest) {
		s.args = append(s.args, "--engine-dir", newest)
	}
	t.Cleanup(func() {
		s.stop()
		if log := s.log(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the server's log:\n%s", jsonval.Shorten(log, 8000))
		}
	})
	return s
}

// start gives a running offline server, with an account and a config provider for testdata/templates.
func start(t *testing.T, args ...string) *server {
	t.Parallel()
	return startOnline(t, append(args, "--offline")...)
}

func startOnline(t testing.TB, args ...string) *server {
	s := newServer(t, args...)
	s.databaseURL = pgtest.URL(t)
	s.launch()
	s.seed()
	return s
}

func (s *server) seed() {
	s.apply(`
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: main
source: ` + must(filepath.Abs("testdata/templates")))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *server) dataDir() string { return filepath.Join(s.dir, "data") }

func (s *server) log() string {
	data, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(data)
}

var readyLine = regexp.MustCompile(`"msg":"ready"(?:,"url":"([^"]+)")?.*\n`)

// tryLaunch reports whether the server got ready.
func (s *server) tryLaunch() bool {
	s.t.Helper()
	before := len(s.log())
	log := must(os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer log.Close()
	command, children, ready := []string{"serve", "--listen", "127.0.0.1:0"}, os.Getenv(quickChildren), false
	if s.isWorker {
		command, children = []string{"worker"}, ""
	}
	// scripts/bench names a real binary, which starts sooner than that of the tests.
	s.cmd = exec.Command(cmp.Or(os.Getenv("CMPD_TEST_BINARY"), must(os.Executable())), slices.Concat(command, []string{"--data-dir", s.dataDir()}, s.args)...)
	s.cmd.Env = append([]string{
		asMain + "=1", quickChildren + "=" + children, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"CMPD_BOOTSTRAP_TOKEN=" + token, "CMPD_DATABASE_URL=" + s.databaseURL, "CMPD_LOG_LEVEL=debug",
	}, s.env...)
	s.cmd.Stdout, s.cmd.Stderr = log, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.exited, s.url = must(process.Start(s.cmd)), ""
	eventually(s.t, "the server is ready", func() bool {
		select {
		case <-s.exited:
			s.cmd = nil
		default:
			if match := readyLine.FindStringSubmatch(s.log()[before:]); match != nil {
				s.url, ready = match[1], true
			}
		}
		return s.cmd == nil || ready
	})
	return ready
}

func (s *server) launch() {
	s.t.Helper()
	if !s.tryLaunch() {
		s.t.Fatal("the server did not start")
	}
}

func (s *server) signal(signal syscall.Signal) error {
	_ = s.cmd.Process.Signal(signal)
	s.cmd = nil
	return <-s.exited
}

func (s *server) stop() {
	if s.cmd != nil {
		if err := s.signal(syscall.SIGTERM); err != nil {
			s.t.Errorf("the server did not stop cleanly: %v", err)
		}
	}
}

// value is JSON that a test looks into.
type value struct{ any }

func (v value) at(path string) value    { return value{jsonval.At(v.any, path)} }
func (v value) text(path string) string { return v.at(path).String() }
func (v value) String() string          { return jsonval.Text(v.any) }

func (v value) list(path string) []value {
	items, _ := v.at(path).any.([]any)
	values := make([]value, len(items))
	for i, item := range items {
		values[i] = value{item}
	}
	return values
}

type response struct {
	value
	status int
	header http.Header
	body   string
}

type object = map[string]any

// send makes a request. A body of text or bytes goes as it is. Headers are names and values in turn.
func (s *server) send(spec string, body any, headers ...string) response {
	s.t.Helper()
	method, path, _ := strings.Cut(spec, " ")
	if strings.HasPrefix(path, "/") {
		path = "api/v1" + path
	}
	data, ok := body.([]byte)
	if !ok {
		data = []byte(jsonval.Text(body))
	}
	request := must(http.NewRequest(method, s.url+"/"+path, bytes.NewReader(data)))
	request.Header.Set("Authorization", "Bearer "+cmp.Or(s.clientEnv["CMPD_TOKEN"], token))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatalf("%s: %v", spec, err)
	}
	defer reply.Body.Close()
	text := must(io.ReadAll(reply.Body))
	repliesLock.Lock()
	s.replies.Write(text)
	repliesLock.Unlock()
	decoded, _ := jsonval.Decode(text)
	return response{value{decoded}, reply.StatusCode, reply.Header, string(text)}
}

var repliesLock sync.Mutex

// expect makes a request that must give the status, and a reply with each of the parts.
func (s *server) expect(status int, spec string, body any, parts ...string) response {
	s.t.Helper()
	reply := s.send(spec, body)
	if reply.status != status {
		s.t.Fatalf("%s gave %d, want %d: %s", spec, reply.status, status, jsonval.Shorten(reply.body, 2000))
	}
	contains(s.t, strings.ReplaceAll(reply.body, `\"`, `"`), parts...)
	return reply
}

func (s *server) get(path string) value {
	s.t.Helper()
	return s.expect(200, "GET "+path, nil).value
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, jsonval.Shorten(text, 3000))
		}
	}
}

func equal(t testing.TB, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", jsonval.Shorten(text, 3000), want)
	}
}

// run runs the CLI, and gives its standard output, its standard error and its exit code.
func (s *server) run(stdin string, args ...string) (stdout, stderr string, code int) {
	env := map[string]string{"CMPD_URL": s.url, "CMPD_TOKEN": token, "HOME": s.dir}
	maps.Copy(env, s.clientEnv)
	var out, errOut bytes.Buffer
	code = cli.Run(s.t.Context(), cli.Console{In: strings.NewReader(stdin), Out: &out, Err: &errOut, Env: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}, args)
	repliesLock.Lock()
	defer repliesLock.Unlock()
	s.replies.WriteString(out.String() + errOut.String())
	return out.String(), errOut.String(), code
}

// cli runs a command that must succeed, and gives its standard output.
func (s *server) cli(args ...string) string {
	s.t.Helper()
	out, errOut, code := s.run("", args...)
	if code != 0 {
		s.t.Fatalf("cmpd %s exited %d:\n%s%s", strings.Join(args, " "), code, out, errOut)
	}
	return out
}

// cliFails runs a command that must exit 1, and gives its standard error.
func (s *server) cliFails(args ...string) string {
	s.t.Helper()
	out, errOut, code := s.run("", args...)
	if code != 1 {
		s.t.Fatalf("cmpd %s exited %d, want 1:\n%s%s", strings.Join(args, " "), code, out, errOut)
	}
	return errOut
}

// write puts files, given as names and contents in turn, into a new folder.
func write(t testing.TB, files ...string) string {
	dir := t.TempDir()
	rewrite(t, dir, files...)
	return dir
}

func rewrite(t testing.TB, dir string, files ...string) {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[i+1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func (s *server) apply(yaml string) string {
	s.t.Helper()
	return s.cli("apply", "-f", write(s.t, "defs.yaml", yaml))
}

// refused applies definitions that must be refused, with each of the parts in the message.
func (s *server) refused(yaml string, parts ...string) {
	s.t.Helper()
	contains(s.t, s.cliFails("apply", "-f", write(s.t, "defs.yaml", yaml)), parts...)
}

// item makes a catalog item of a template in testdata/templates, named after its last folder.
func (s *server) item(template string, more ...string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("kind: CatalogItem\nname: %s\nconfig_provider: main\ntemplate: %s\n%s", filepath.Base(template), template, strings.Join(more, "\n")))
}

// publish makes a config provider and an item, both of that name, of a folder whose top is the template.
func (s *server) publish(name, dir string, more ...string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("kind: ConfigProvider\nname: %s\nsource: %s\n---\nkind: CatalogItem\nname: %[1]s\nconfig_provider: %[1]s\ntemplate: .\n%[3]s",
		name, dir, strings.Join(more, "\n")))
}

// await waits for an order, which must end in the status.
func (s *server) await(order value, status string) value {
	s.t.Helper()
	order = s.get("/orders/" + order.text("id") + "?wait=5m")
	if order.text("status") != status {
		s.t.Fatalf("the order is %s, want %s: %s\n%s", order.text("status"), status, order.text("error"), jsonval.Shorten(s.orderLog(order), 4000))
	}
	return order
}

func (s *server) place(item, stack string, parameters object) value {
	s.t.Helper()
	return s.expect(202, "POST /orders", object{"item": item, "stack": stack, "parameters": parameters}).value
}

func (s *server) order(item, stack string, parameters object, status string) value {
	s.t.Helper()
	return s.await(s.place(item, stack, parameters), status)
}

func (s *server) operate(stack string, request object, status string) value {
	s.t.Helper()
	return s.await(s.expect(202, "POST /stacks/"+stack+"/orders", request).value, status)
}

func (s *server) update(stack string, parameters object, status string) value {
	s.t.Helper()
	return s.operate(stack, object{"operation": "UpdateStack", "parameters": parameters}, status)
}

func (s *server) destroy(stack string) value {
	s.t.Helper()
	return s.operate(stack, object{"operation": "DeleteStack"}, "succeeded")
}

func (s *server) retry(order value, status string) value {
	s.t.Helper()
	return s.await(s.expect(202, "POST /orders/"+order.text("id")+"/retry", nil).value, status)
}

func (s *server) orderLog(order value) string {
	return s.send("GET /orders/"+order.text("id")+"/log", nil).body
}

func (s *server) awaitLog(order value, part string) {
	s.t.Helper()
	eventually(s.t, "the log has "+part, func() bool { return strings.Contains(s.orderLog(order), part) })
}

func (s *server) stack(name string) value {
	s.t.Helper()
	return s.get("/stacks/" + name)
}

// cis gives a field of each CI that the query finds, sorted.
func (s *server) cis(query, field string) []string {
	s.t.Helper()
	texts := []string{}
	for _, ci := range s.get("/cis?limit=1000&" + query).list("items") {
		texts = append(texts, ci.text(field))
	}
	slices.Sort(texts)
	return texts
}

// leftRunning lists the processes that still work in the server's folder.
func (s *server) leftRunning() []int {
	return process.In(s.dir, func(process.Info) bool { return true })
}

func number(digits string) json.Number { return json.Number(digits) }
