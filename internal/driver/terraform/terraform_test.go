package terraform

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/format/filetree"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onThisMachine gives a driver with a new data folder, and the engines in a folder.
func onThisMachine(t *testing.T, engineDir string) Driver {
	dir := &local.DataDir{Path: t.TempDir()}
	machine := NewMachine(dir, MachineSettings{EngineDirs: []string{engineDir}, Offline: true})
	return New(executor.Places{Worker: local.New(dir, slog.New(slog.DiscardHandler), machine)}, executor.Limits{}, machine)
}

func treeOf(t *testing.T, path, content string) *filetree.Tree {
	tree, err := filetree.FromFS(fstest.MapFS{path: {Data: []byte(content)}})
	succeed(t, err)
	return tree
}

// memorySource is a driver.Source that counts how often its files are loaded.
type memorySource struct {
	mu               sync.Mutex
	files, downloads *filetree.Tree
	loads            int
	// firstToStore, if set, is what another worker stores just before this one does.
	firstToStore *filetree.Tree
	storeError   error
}

func (s *memorySource) Files(context.Context) (*filetree.Tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loads++
	return s.files, nil
}

func (s *memorySource) Downloads(context.Context, string) (*filetree.Tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads, nil
}

func (s *memorySource) KeepDownloads(_ context.Context, _ string, files *filetree.Tree, _ []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstToStore != nil {
		files = s.firstToStore
	}
	if s.storeError == nil && s.downloads == nil {
		s.downloads = files
	}
	return s.storeError
}

// requestFor gives a request for a template of one file.
func requestFor(t *testing.T, main string) (driver.Request, *memorySource) {
	source := &memorySource{files: treeOf(t, "main.tf", main)}
	found := Driver{}.Discover(source.files)[0]
	schema, err := Driver{}.Describe("terraform", found.Path, found.Config)
	succeed(t, err)
	return driver.Request{
		StackID: "stack", OrderID: "order", Settings: driver.Settings{Engine: "terraform"}, Log: func(string) {},
		Template: &driver.Template{Version: found.Version, Path: found.Path, Schema: schema, Source: source},
	}, source
}

// recorder is an observer that keeps the log.
type recorder struct{ log strings.Builder }

func (*recorder) State(context.Context, []byte) error { return nil }

func (r *recorder) Events(_ context.Context, events []driver.Event) error {
	for _, event := range events {
		r.log.WriteString(event.Text + "\n")
	}
	return nil
}

func TestOnlyAnAddressPassesForOne(t *testing.T) {
	for text, want := range map[string]bool{
		"aws_vpc.main": true, `module.db[0].aws_subnet.a["x y"]`: true, `a.b["$${c}"]`: true,
		"aws_vpc": false, "-state=x.y": false, `a.b["${c}"]`: false, "a.b\n}": false,
	} {
		if err := (Driver{}).CheckAddress(text); (err == nil) != want {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if err := (Driver{}).CheckMove(`aws_vpc.a["x.y"]`, "module.m.aws_vpc.b"); err != nil {
		t.Error(err)
	}
	if (Driver{}).CheckMove("aws_vpc.a", "aws_subnet.a") == nil {
		t.Error("a VPC may become a subnet")
	}
}

func TestAnEnginesLinesBecomeEvents(t *testing.T) {
	const hook = `"hook": {"resource": {"addr": "a.b"}, "id_value": "i-1", "action": `
	for line, want := range map[string]driver.Event{
		`panic: {`:       {Text: "panic: {"},
		`{"other": "x"}`: {Text: `{"other": "x"}`},
		`{"@message": "made", "type": "apply_complete", ` + hook + `"create"}}`: {
			Text: "made", Phase: driver.Finished, Action: driver.Create, Address: "a.b", ID: "i-1",
		},
		`{"@message": "read", "type": "apply_start", ` + hook + `"read"}}`: {Text: "read"},
		`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "No", "detail": "Why.",
			"range": {"filename": "secrets.tfvars.json"}, "snippet": {"code": "hush"}}}`: {Text: "Error: No\nWhy."},
	} {
		if got, kind := parseEvent([]byte(line)); got != want || (kind == executor.ErrorLine) != strings.HasPrefix(want.Text, "Error") {
			t.Errorf("%s gave %+v, %d", line, got, kind)
		}
	}
}
