package prepared

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
)

// Remote modules are downloaded once for a version of a template, and what the worker has stored of them is what runs.
// So a folder whose init has downloaded them does not enter the cache. It is parked in the scratch folder, until a run
// comes with the stored modules and finishes it, with no second init.

// Downloaded is the error of a run that has downloaded modules, and has to be started again once they are stored.
type Downloaded struct{ Modules *filetree.Tree }

func (Downloaded) Error() string { return "the template's modules have to be stored first" }
func (Downloaded) Unwrap() error { return executor.ErrNeedsFiles }

// ModulesDir is where init puts the remote modules of a root module.
func ModulesDir(root string) string { return filepath.Join(root, ".terraform", "modules") }

const parkedPrefix = "parked-"

func (c Cache) parkedPath(dir string) string {
	return filepath.Join(c.DataDir.Scratch(), parkedPrefix+filepath.Base(dir))
}

// Parked lists the folders that wait for their stored modules. They link to providers, as prepared folders do.
func (c Cache) Parked() []string { return fsutil.Glob(c.DataDir.Scratch(), parkedPrefix+"*") }

// park always gives an error, which is a Downloaded if all went well.
func (b builder) park() error {
	modules, err := readModules(b.root)
	if err != nil {
		return fmt.Errorf("keeping the template's modules: %w", err)
	}
	// Another worker may be first to store its own, and a clone's history need not be copied for each order.
	if err := fsutil.RemoveAll(ModulesDir(b.root)); err != nil {
		return err
	}
	if err := fsutil.RemoveAll(b.parked); err != nil {
		return err
	}
	if err := os.Rename(string(b.folder), b.parked); err != nil {
		return err
	}
	return Downloaded{modules}
}

// finishParked puts the parked folder in the place of the empty one, with the stored modules.
func (b builder) finishParked() error {
	if err := os.Remove(string(b.folder)); err != nil {
		return err
	}
	if err := os.Rename(b.parked, string(b.folder)); err != nil {
		return err
	}
	return ExtractModules(b.Files.Downloads, b.root)
}

// readModules gives what init has downloaded. It makes a copy of a module for each call, and of those that are the same
// the tree has one, with links to it for the others.
func readModules(root string) (*filetree.Tree, error) {
	dir, modules := ModulesDir(root), filetree.New()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	firstWith := map[string]string{}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		module, err := filetree.FromFolder(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if first := firstWith[module.Digest()]; first != "" {
			err = modules.AddLink(entry.Name(), first)
		} else if len(module.Paths()) > 0 {
			firstWith[module.Digest()] = entry.Name()
			err = modules.AddTree(entry.Name(), module)
		}
		if err != nil {
			return nil, err
		}
	}
	manifest, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil {
		return nil, err
	}
	for name, data := range map[string]string{
		manifestFile: string(manifest), tfspec.OriginsFile: jsonval.Text(originsOf(dir, manifest)),
	} {
		if err := modules.AddFile(name, int64(len(data)), false, strings.NewReader(data)); err != nil {
			return nil, err
		}
	}
	return modules, modules.Finish()
}

// manifestFile is the engine's list of the modules that it has installed.
const manifestFile = "modules.json"

type installedModule struct{ Key, Source, Version, Dir string }

func readManifest(manifest []byte) []installedModule {
	var installed struct{ Modules []installedModule }
	_ = json.Unmarshal(manifest, &installed) // the engine has written it
	return installed.Modules
}

// InstalledDirs gives the folder of each module in stored downloads, from the root module's, by its key.
func InstalledDirs(downloads *filetree.Tree) map[string]string {
	manifest, _, _ := downloads.File(manifestFile)
	dirs := map[string]string{}
	for _, module := range readManifest(manifest) {
		if module.Key != "" {
			dirs[module.Key] = module.Dir
		}
	}
	return dirs
}

func originsOf(dir string, manifest []byte) (origins []tfspec.Origin) {
	for _, module := range readManifest(manifest) {
		origin := tfspec.Origin{Source: module.Source, Version: module.Version}
		if module.Version == "" && module.Key != "" {
			origin.Commit = headOf(os.DirFS(filepath.Join(dir, module.Key, ".git")))
		}
		isKnown := func(o tfspec.Origin) bool { return o.Source == origin.Source && o.Version == origin.Version }
		if origin.Version+origin.Commit != "" && !slices.ContainsFunc(origins, isKnown) {
			origins = append(origins, origin)
		}
	}
	return origins
}

// headOf gives the commit of a fresh clone; empty for what is none.
func headOf(clone fs.FS) string {
	head, _ := fs.ReadFile(clone, "HEAD")
	if branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "); ok {
		head, _ = fs.ReadFile(clone, branch)
	}
	return string(commitHash.Find(head))
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{40,64}\b`)

// ExtractModules writes stored modules below a root module. Each call gets a copy of its own, since a module may write
// into its folder.
func ExtractModules(modules *filetree.Tree, root string) error {
	dir := ModulesDir(root)
	if err := modules.Extract(dir, nil); err != nil {
		return err
	}
	for _, name := range modules.Paths() {
		if strings.Contains(name, "/") || !modules.IsLink(name) || modules.Resolve(name) == "" {
			continue
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
		if err := fsutil.CopyTree(filepath.Join(dir, modules.Resolve(name)), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
