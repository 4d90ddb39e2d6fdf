package local

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"cmpd/internal/platform/process"
)

// watchFolder gives a channel that receives after a file in the folder has changed, for as long as the process lives.
// It prefers dnotify: inotify holds up the process's exit by 10 ms, and a user has only 128 of them.
// With neither, nothing comes.
func watchFolder(dir string) <-chan os.Signal {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGIO)
	if process.SignalChanges(dir) == nil {
		return changed
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil || watcher.Add(dir) != nil {
		return nil
	}
	go func() {
		for {
			select {
			case <-watcher.Events:
			case <-watcher.Errors:
			}
			select {
			case changed <- syscall.SIGIO:
			default:
			}
		}
	}()
	return changed
}
