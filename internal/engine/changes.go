package engine

import (
	"os"
	"os/signal"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// The events of dnotify, from fcntl(2).
const (
	dnModify    = 0x2
	dnCreate    = 0x4
	dnRename    = 0x10
	dnMultishot = 0x80000000
)

// watchFolder gives a channel that receives after a file in the folder has changed, for as long as the process lives.
// It prefers dnotify: inotify holds up the process's exit by 10 ms, and a user has only 128 of them. With neither, nothing comes.
func watchFolder(dir string) <-chan os.Signal {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, unix.SIGIO)
	if fd, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_NOTIFY, dnModify|dnCreate|dnRename|dnMultishot); err == nil {
			return changed
		}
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
			case changed <- unix.SIGIO:
			default:
			}
		}
	}()
	return changed
}
