package local

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// capturedEnd is how much of a command's output CaptureEnd gives.
	capturedEnd = 256 << 10
	// measureEvery is how often it looks at the size of that output.
	measureEvery = 20 * time.Millisecond
)

// CaptureEnd is Capture in the work folder, for a command that may print without end. It gives only the last of what
// that has printed. Once there is more than the limit, it calls tooMuch, which is to stop the command, and gives none.
func (r *Run) CaptureEnd(command Command, launch Launcher, limit int64, tooMuch func()) ([]byte, error) {
	path, overflowed := r.Folder.File(capturedFile), false
	defer os.Remove(path)
	measure := func() {
		if info, err := os.Stat(path); err == nil && info.Size() > limit {
			overflowed = true
			tooMuch()
			_ = os.Truncate(path, 0) // this only spares the disk until the command has stopped
		}
	}
	ended := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for due := time.Tick(measureEvery); !isClosed(ended); measure() {
			select {
			case <-due:
			case <-ended:
			}
		}
	})
	failure := r.task(r.Folder, command, capturedFile).launch(command, launch)
	close(ended)
	watcher.Wait()
	if measure(); overflowed {
		return nil, failure
	}
	output, err := readEnd(path)
	if failure != nil || errors.Is(err, fs.ErrNotExist) {
		return output, failure
	}
	return output, err
}

func readEnd(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-capturedEnd), capturedEnd))
}
