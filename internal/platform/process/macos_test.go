package process

import (
	"bytes"
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type listed struct {
	ImportPath, Dir  string
	GoFiles, Imports []string
}

// checker type-checks packages from their source. Those not in sources stay unknown.
type checker struct {
	t       *testing.T
	sources map[string]listed
	checked map[string]*types.Package
	files   *token.FileSet
	faults  map[string]bool
}

func (c checker) Import(path string) (*types.Package, error) {
	source, ok := c.sources[path]
	if pkg := c.checked[path]; pkg != nil {
		return pkg, nil
	} else if !ok {
		return nil, errors.New("left out")
	}
	var files []*ast.File
	for _, name := range source.GoFiles {
		file, err := parser.ParseFile(c.files, filepath.Join(source.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			c.t.Fatal(err)
		}
		files = append(files, file)
	}
	ours := strings.HasPrefix(path, "cmpd/")
	config := types.Config{Importer: c, IgnoreFuncBodies: !ours, Error: func(err error) {
		if ours && !strings.Contains(err.Error(), "left out") {
			c.faults[err.Error()] = true
		}
	}}
	c.checked[path], _ = config.Check(path, c.files, files, nil)
	return c.checked[path], nil
}

// faultsOn gives the type errors, on a system, of those of our packages that call it.
func faultsOn(t *testing.T, goos string) map[string]bool {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,Imports", "cmpd/cmd/cmpd")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH=arm64", "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	system := []string{"syscall", "golang.org/x/sys/unix", "cmpd/internal/platform/process", "cmpd/internal/platform/sandbox/inside"}
	c := checker{
		t, map[string]listed{},
		map[string]*types.Package{"unsafe": types.Unsafe}, token.NewFileSet(), map[string]bool{},
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg listed
		if err := decoder.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		callsSystem := slices.ContainsFunc(pkg.Imports, func(path string) bool { return slices.Contains(system, path) })
		if callsSystem && strings.HasPrefix(pkg.ImportPath, "cmpd/") ||
			slices.Contains(append(system, "os", "os/exec", "io/fs"), pkg.ImportPath) {
			c.sources[pkg.ImportPath] = pkg
		}
	}
	for path := range c.sources {
		_, _ = c.Import(path)
	}
	if c.checked["cmpd/internal/executor/local"] == nil {
		t.Error("the local executor was not checked")
	}
	return c.faults
}

// A build for macOS takes minutes, and this a second. The faults that Linux has too come from the packages left out.
func TestSystemCallsCompileOnMacOS(t *testing.T) {
	onLinux := faultsOn(t, "linux")
	for fault := range faultsOn(t, "darwin") {
		if !onLinux[fault] {
			t.Error(fault)
		}
	}
}
