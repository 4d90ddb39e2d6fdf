package checkout

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fsutil"
)

// A CI job names its -backend-config and -var-file itself, so they can only be told here by how people name them.

var (
	varFile = regexp.MustCompile(`\.tfvars(\.json)?$`)
	// backendFile matches below a root's folder, such as prod.s3.tfbackend, backend-prod.hcl and backends/prod.conf.
	backendFile = regexp.MustCompile(
		`\.tfbackend$|(?i:(^|[/._-])backends?([/._-].*)?\.(hcl|conf|config|cfg|tfvars(\.json)?))$`)
	// fillWord matches what says nothing of an environment in the name of such a file or of its folder.
	fillWord = regexp.MustCompile(`(?i)^(terraform|tf|(tf)?backends?|conf|configs?|cfg|hcl|json|(tf)?vars|variables|` +
		`values|envs?|environments?|workspaces?|s3|gcs|azurerm|http|consul|pg|kubernetes|remote|)$`)
	wordSeparator = regexp.MustCompile(`[._-]`)
)

// labelOf gives the name of an environment in a file's or a folder's name, such as prod for backend-prod.hcl.
func labelOf(name string) string {
	return strings.Join(slices.DeleteFunc(wordSeparator.Split(name, -1), fillWord.MatchString), "-")
}

// within gives a root's file as seen from its folder.
func (r *Root) within(name string) string { return strings.TrimPrefix(name, r.Path+"/") }

func (r *Root) isBackendFile(name string) bool {
	return backendFile.MatchString(r.within(name)) && !tfconfig.LoadsUnasked(path.Base(name))
}

// labels gives that of a file's name, and that of its folder.
func (r *Root) labels(name string) (ofFile, ofFolder string) {
	return labelOf(path.Base(name)), labelOf(path.Base(path.Dir(r.within(name))))
}

// ownValueFiles lists those that the engine loads unasked, in its order.
func (r *Root) ownValueFiles() []string {
	files := slices.DeleteFunc(slices.Clone(r.files), func(name string) bool {
		return path.Dir(name) != r.Path || !tfconfig.LoadsUnasked(path.Base(name))
	})
	rank := func(name string) string {
		if strings.HasPrefix(path.Base(name), "terraform.tfvars") {
			return "0" + name
		}
		return "1" + name
	}
	slices.SortFunc(files, func(a, b string) int { return strings.Compare(rank(a), rank(b)) })
	return files
}

// otherValueFiles lists those that the engine loads only when it is told to.
func (r *Root) otherValueFiles() []string {
	own := r.ownValueFiles()
	return slices.DeleteFunc(slices.Clone(r.files), func(name string) bool {
		return !varFile.MatchString(name) || r.isBackendFile(name) || slices.Contains(own, name)
	})
}

// valueFilesNamed lists those that are named after an environment, or are in a folder that is.
func (r *Root) valueFilesNamed(environment string) []string {
	wanted := labelOf(environment)
	return slices.DeleteFunc(r.otherValueFiles(), func(name string) bool {
		ofFile, ofFolder := r.labels(name)
		return wanted == "" || ofFile != wanted && ofFolder != wanted
	})
}

// expand fills in the placeholders of an option.
func (c *Checkout) expand(option string, r *Root, workspace string) string {
	return strings.NewReplacer(
		"{folder}", r.Folder, "{name}", filepath.Base(c.onDisk(r.Path)), "{workspace}", workspace,
	).Replace(option)
}

// namedFile finds a file that an option names: from the root's folder as the engine would, or else from here. It is
// empty if there is none.
func (c *Checkout) namedFile(option string, r *Root, workspace string) string {
	name := c.expand(option, r, workspace)
	if inRoot := path.Join(r.Path, name); !path.IsAbs(name) && fsutil.Exists(c.onDisk(inRoot)) {
		return inRoot
	}
	// Where the user stands in one root module, its file is not meant for the others.
	if file, err := filepath.Abs(name); err == nil && fsutil.Exists(file) {
		name = c.relative(file)
		if !slices.ContainsFunc(c.allRoots, func(other *Root) bool {
			return other.Path == path.Dir(name) && !path.IsAbs(option)
		}) {
			return name
		}
	}
	return ""
}

// setup is one way in which a root module has been initialized.
type setup struct {
	// label is empty unless its file is named after an environment.
	label, file string
	settings    map[string]any
}

// setups gives one for each backend file of a root, unless the options name a file. Their settings go on top.
func (c *Checkout) setups(r *Root) ([]setup, error) {
	if !r.module.HasBackend() {
		return []setup{{}}, nil
	}
	given, hasFile := map[string]any{}, false
	for _, option := range c.options.BackendConfig {
		if key, value, isSetting := strings.Cut(option, "="); isSetting {
			given[key] = c.expand(value, r, "default")
		} else if file := c.namedFile(option, r, "default"); file != "" {
			settings, err := c.readBackendFile(file)
			if err != nil {
				return nil, err
			}
			maps.Copy(given, settings)
			hasFile = true
		}
	}
	var all []setup
	for _, name := range r.files {
		if hasFile || !r.isBackendFile(name) {
			continue
		}
		settings, err := c.readBackendFile(name)
		if err != nil {
			return nil, err
		}
		maps.Copy(settings, given)
		ofFile, ofFolder := r.labels(name)
		all = append(all, setup{label: cmp.Or(ofFile, ofFolder), file: name, settings: settings})
	}
	if all == nil {
		return []setup{{settings: given}}, nil
	}
	return all, nil
}

func (c *Checkout) readBackendFile(name string) (map[string]any, error) {
	data, err := textfile.Read(c.onDisk(name))
	if err != nil {
		return nil, fmt.Errorf("reading a backend's settings: %w", err)
	}
	return tfconfig.ParseBackendFile(c.belowDir(name), data)
}

// checkNamedFiles refuses an option whose file no root module has.
func (c *Checkout) checkNamedFiles() error {
	for _, option := range slices.Concat(c.options.BackendConfig, c.options.VarFiles) {
		isFound := func(r *Root) bool { return c.namedFile(option, r, "") != "" }
		if !strings.Contains(option, "=") && !strings.Contains(option, "{workspace}") &&
			!slices.ContainsFunc(c.Roots, isFound) {
			return fmt.Errorf("there is no file %s, in a root module's folder or here", option)
		}
	}
	return nil
}
