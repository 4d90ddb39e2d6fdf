package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/seal"
)

const defaultWorkspace = "default"

// session is the user's engine in a private folder that has nothing but a root module's backend. There it needs no
// provider and no module, and finds nothing to migrate.
type session struct {
	program, dir string
	env          []string
	redactor     seal.Redactor
}

var (
	// steering matches the variables that would add to the engine's commands, or have it write elsewhere.
	steering      = regexp.MustCompile(`^TF_(CLI_ARGS\w*|DATA_DIR|WORKSPACE|LOG\w*|PLUGIN_CACHE\w*)=`)
	secretSetting = regexp.MustCompile(`password|token|secret(_key)?$|_key(_pem)?$|credentials|conn_str`)
	fileSetting   = regexp.MustCompile(`^credentials$|_(files?|paths?|bundle)$`)
	// versionFiles tell version managers which engine to start.
	versionFiles = []string{".terraform-version", ".opentofu-version", ".tool-versions"}
)

// program finds one on the user's PATH; empty if there is none.
func (c *Checkout) program(name string) string {
	for _, dir := range filepath.SplitList(c.options.getenv("PATH")) {
		if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(file) {
			return file
		}
	}
	return ""
}

// newSession writes the folder, which close removes.
func (c *Checkout) newSession(r *Root, backend driver.Backend, values map[string]any) (*session, error) {
	s := &session{
		program: c.program(r.Engine),
		env:     slices.DeleteFunc(slices.Clone(c.options.Env), steering.MatchString),
	}
	if s.program == "" {
		return nil, fmt.Errorf("%s is not on the PATH, and is needed to read the state", r.Engine)
	}
	files, err := s.files(c, r, backend, values)
	if err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "cmpd-migrate-"); err != nil {
		return nil, fmt.Errorf("making a folder for the engine: %w", err)
	}
	for name, data := range files {
		if err := fsutil.Write(filepath.Join(s.dir, name), data); err != nil {
			s.close()
			return nil, fmt.Errorf("writing the backend's settings: %w", err)
		}
	}
	return s, nil
}

func (s *session) close() { _ = os.RemoveAll(s.dir) } // it is the user's own, below their folder for such things

func (s *session) files(
	c *Checkout, r *Root, backend driver.Backend, values map[string]any,
) (map[string][]byte, error) {
	config := map[string]any{}
	for name, value := range backend.Config {
		if secretSetting.MatchString(name) {
			s.redactor.Add(value)
		}
		if config[name] = value; fileSetting.MatchString(name) {
			config[name] = withAbsolutePaths(value, c.onDisk(r.Path))
		}
	}
	settings := map[string]any{"backend": map[string]any{backend.Type: config}}
	if backend.Type == "cloud" {
		settings = map[string]any{"cloud": config}
	}
	encryption, variables, err := r.module.EncryptionAlone()
	if err != nil {
		return nil, err
	}
	given := map[string]any{}
	for _, name := range variables {
		if value, isSet := values[name]; isSet {
			given[name] = value
		} else if variable := r.module.Variable(name); variable != nil && variable.HasDefault {
			given[name] = variable.Default
		}
	}
	s.redactor.Add(given)
	files := map[string][]byte{
		"backend.tf.json": []byte(jsonval.Text(map[string]any{"terraform": settings})),
		"encryption.tf":   encryption, "terraform.tfvars.json": []byte(jsonval.Text(given)),
	}
	for _, name := range versionFiles {
		if data, err := os.ReadFile(c.nearest(r.Path, name)); err == nil {
			files[name] = data
		}
	}
	return files, nil
}

// withAbsolutePaths gives a setting that names files in a folder as it has to be written elsewhere.
func withAbsolutePaths(value any, dir string) any {
	switch v := value.(type) {
	case string:
		if v != "" && !filepath.IsAbs(v) && fsutil.Exists(filepath.Join(dir, v)) {
			return filepath.Join(dir, v)
		}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = withAbsolutePaths(item, dir)
		}
		return items
	}
	return value
}

// quotedSource matches the lines of an error that show the private folder's files.
var quotedSource = regexp.MustCompile(`(?m)^\s+(on \S+ line \d+.*|\d+: .*)$`)

func (s *session) run(ctx context.Context, workspace string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, s.program, args...)
	var out, complaints bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &out, &complaints
	cmd.Env = append(slices.Clip(s.env),
		"TF_WORKSPACE="+workspace, "TF_CLI_ARGS=-no-color", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1")
	err := cmd.Run()
	if err == nil || ctx.Err() != nil {
		return out.Bytes(), ctx.Err()
	}
	said := quotedSource.ReplaceAllString(s.redactor.Text(complaints.String()), "")
	said = strings.TrimPrefix(strings.Join(strings.Fields(said), " "), "Error: ")
	return nil, fmt.Errorf("%s %s: %s", filepath.Base(s.program), args[0],
		jsonval.Shorten(cmp.Or(said, err.Error()), 600))
}

// connect runs init. That would go on to download the providers which the state names, so it is given a folder without
// any. It then fails, but only after it has recorded the backend.
func (s *session) connect(ctx context.Context, workspace string) error {
	_, err := s.run(ctx, workspace, "init", "-lock=false", "-plugin-dir="+s.dir)
	if err != nil && strings.Contains(err.Error(), "was not found in any of the search locations") {
		return nil
	}
	return err
}

var workspaceLine = regexp.MustCompile(`(?m)^[* ] (\S+)$`)

func (s *session) workspaces(ctx context.Context, selected string) (names []string, err error) {
	out, err := s.run(ctx, selected, "workspace", "list")
	if err != nil && strings.Contains(err.Error(), "workspaces not supported") {
		return []string{defaultWorkspace}, nil
	}
	for _, match := range workspaceLine.FindAllSubmatch(out, -1) {
		names = append(names, string(match[1]))
	}
	return names, err
}

// pull gives nil if there is no state. The workspace must be one that was listed, or the engine would make it.
func (s *session) pull(ctx context.Context, workspace string) ([]byte, error) {
	out, err := s.run(ctx, workspace, "state", "pull")
	// Warnings may stand before it, and after.
	start := bytes.Index(append([]byte("\n"), out...), []byte("\n{"))
	if err != nil || start < 0 {
		return nil, err
	}
	var state json.RawMessage
	if err := json.NewDecoder(bytes.NewReader(out[start:])).Decode(&state); err != nil {
		return nil, fmt.Errorf("reading the state that was pulled: %w", err)
	}
	return state, nil
}
