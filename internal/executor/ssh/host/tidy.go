package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/platform/fsutil"
)

const (
	// keepCopies is how long a copy of cmpd is kept after its last use. A process needs no file, so one may be running.
	keepCopies = 24 * time.Hour
	// keepReservations is how long a worker that has died is given to come back, and learn that its run never started.
	keepReservations = 30 * 24 * time.Hour
)

// lockCaches gives the lock that each run shares, and that tidying needs for itself.
func lockCaches(how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(locksDir, "caches"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// tidy removes old copies of cmpd, the secrets of runs that have lost their runner and, if nothing runs, old caches.
func (h *host) tidy(ctx context.Context, request Request) (any, error) {
	var errs []error
	self, _ := os.Executable() // without it, this copy is only sent again
	for _, path := range fsutil.Glob(CopiesDir, "*") {
		if filepath.Base(path) == filepath.Base(self) {
			fsutil.Touch(path)
		} else if isOlder(path, keepCopies) {
			errs = append(errs, os.RemoveAll(path))
		}
	}
	for _, path := range fsutil.Glob(runsDir, "*"+recordFile) {
		errs = append(errs, h.withSlot(strings.TrimSuffix(filepath.Base(path), recordFile), func(s *slot) error {
			isOver := s.hasEnded() || s.Runner == 0
			if isOver && !s.work.IsClaimed() && isOlder(path, keepReservations) {
				return s.free()
			}
			return nil
		}))
	}
	return nil, errors.Join(append(errs, h.pruneCaches(ctx, request))...)
}

func (h *host) pruneCaches(ctx context.Context, request Request) error {
	lock, err := lockCaches(syscall.LOCK_EX | syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if err := fsutil.RemoveAll(h.dir.Scratch()); err != nil {
		return err
	}
	machine, err := h.Open(ctx, h.dir, request.Settings)
	if err != nil {
		return err
	}
	return machine.Prune(ctx)
}

func isOlder(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}
