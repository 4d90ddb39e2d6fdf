package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/manifest"
	"cmpd/internal/format/textfile"
	"cmpd/internal/policy/rego"
	"cmpd/internal/templates"
)

// readFile reads a file, or standard input for -. It stops just past the largest size that is parsed.
func readFile(console Console, path string) ([]byte, error) {
	return readUpTo(console, path, manifest.MaxSize)
}

func readUpTo(console Console, path string, limit int) ([]byte, error) {
	in := console.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := console.await(func() ([]byte, error) { return io.ReadAll(io.LimitReader(in, int64(limit)+1)) })
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d MB", path, limit>>20)
	}
	return data, err
}

// relativeTo gives a path that a file names, as seen from that file's folder.
func relativeTo(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// loader gathers definitions from files and folders.
type loader struct {
	console   Console
	documents []manifest.Document
	// policyPaths are the files and folders that policies name.
	policyPaths []string
	// kindless are a folder's files that have no kind. Each is a mistake, unless it turns out to be a policy's data.
	kindless []string
}

func (l *loader) load(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if err := l.loadFolder(path); err != nil {
			return err
		}
		return l.loadKindless()
	}
	return l.loadFile(path)
}

func (l *loader) loadKindless() error {
	paths := slices.DeleteFunc(l.kindless, l.isOfAPolicy)
	l.kindless = nil
	for _, path := range paths {
		if err := l.loadFile(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) loadFile(path string) error {
	data, err := readFile(l.console, path)
	if err != nil {
		return err
	}
	return l.parse(path, data)
}

func (l *loader) parse(path string, data []byte) error {
	readBeside := func(name string) ([]byte, string, error) {
		data, err := readFile(l.console, relativeTo(path, name))
		return data, relativeTo(path, name), err
	}
	documents, err := manifest.Parse(path, data, &manifest.Outside{
		Env: l.console.Env, File: readBeside, Endings: rego.Endings(),
		Files: func(name string, endings []string) ([]manifest.File, error) {
			return l.readPolicyFiles(relativeTo(path, name), endings)
		},
	})
	l.documents = append(l.documents, documents...)
	return err
}

var (
	definitionFile = regexp.MustCompile(`(?i)^[^.].*\.(ya?ml|json)$`)
	kindField      = regexp.MustCompile(`(^|[\s{,"'])kind["']?\s*:`)
)

// loadFolder goes down into folders too, but for hidden ones and those of templates, whose YAML is their own.
func (l *loader) loadFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || !definitionFile.MatchString(entry.Name()) || terraform.IsModuleFile(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := readFile(l.console, path)
		switch {
		case err != nil || cloudformation.IsTemplate(path, data):
		case kindField.Match(textfile.Clean(data)):
			err = l.parse(path, data)
		case !strings.HasSuffix(path, ".json"): // other JSON is common beside definitions: a key file, say
			l.kindless = append(l.kindless, path)
		}
		if err != nil {
			return err
		}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || l.holdsTemplates(path) {
			continue
		}
		if err := l.loadFolder(path); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) holdsTemplates(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return terraform.IsModuleFile(entry.Name()) }) ||
		slices.ContainsFunc(l.documents, func(document manifest.Document) bool { return sourceFolder(document) == dir })
}

// sourceFolder gives the folder that a ConfigProvider names; empty for any other source or kind.
func sourceFolder(document manifest.Document) string {
	object, _ := document.Value.(map[string]any)
	source, _ := object["source"].(string)
	if object["kind"] != "ConfigProvider" || !templates.IsFolder(source) {
		return ""
	}
	return relativeTo(document.File, source)
}
