package prepared

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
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
	modules, err := filetree.FromFolder(ModulesDir(b.root))
	// A module's repository is not ours to mend, and the link may be in a part that is not used.
	if _, ok := errors.AsType[filetree.LinkError](err); ok {
		modules.DropBadLinks()
	} else if err != nil {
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
	return b.Files.Downloads.Extract(ModulesDir(b.root), nil)
}
