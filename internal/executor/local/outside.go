package local

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fsutil"
)

// Outside is a stack's work folder, for a process other than the one that has started its run. On an SSH host, each run
// has a process of its own, and others read for the server.
type Outside struct {
	folder Folder
	layout Layout
}

// Outside gives that of a stack, whose id must be a file's name.
func (e *Executor) Outside(stackID string) Outside {
	return Outside{folder: e.dir.workFolder(stackID), layout: e.anyLayout()}
}

// Path is where the folder is.
func (o Outside) Path() string { return string(o.folder) }

// IsClaimed reports whether it holds a run that may have changed its stack.
func (o Outside) IsClaimed() bool { return fsutil.Exists(o.folder.File(claimFile)) }

// IsWhole reports whether the output of a claimed run, which has ended, has all that its engine printed.
func (o Outside) IsWhole() bool { return o.folder.outputIsWhole() }

// Read gives the lines after a position, and no result.
func (o Outside) Read(after executor.Position, ended bool) (executor.Chunk, error) {
	return readLines(o.folder.File(outputFile), after, ended)
}

// State gives the newest whole copy; nil if there is none.
func (o Outside) State(ctx context.Context) ([]byte, error) {
	return (&stream{run: &Run{Folder: o.folder}}).State(ctx)
}

// Renew replaces the secret files.
func (o Outside) Renew(files map[string]string) error { return o.folder.writeSecrets(files) }

// Sync returns once a power cut would leave the claim, the output and the state as they are.
func (o Outside) Sync() error {
	for _, name := range []string{claimFile, outputFile, stateCopyFile, ".", ".."} {
		file, err := os.Open(o.folder.File(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// AwaitEngine is for a run whose process has died. It returns once nothing runs in the folder, and its secret variables
// and files are gone.
func (o Outside) AwaitEngine() {
	o.folder.awaitEngine(o.layout)
	o.folder.removeSecretFiles()
}

// Remove removes the folder, once nothing runs in it.
func (o Outside) Remove() error {
	o.AwaitEngine()
	return o.folder.remove()
}
