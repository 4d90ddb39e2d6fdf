package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/process"
)

const fewestInodes = 10_000

// Disk checks the data folder or, before the first start, the folder in which it will be made.
func Disk(dataDir string, leastMB uint64) *Check {
	c, dir := &Check{Name: "disk"}, dataDir
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err == nil && !info.IsDir() {
		c.Find(dir+" is not a folder", "Choose another --data-dir.")
		return c
	}
	var disk process.Disk
	if err == nil {
		disk, err = writableDisk(dir)
	}
	if err != nil {
		c.Find(fmt.Sprintf("%s can't be written: %s", dir, err),
			"Run doctor as the server's user, and give that user the folder (chown -R) on a writable disk.")
		return c
	}
	if dir != dataDir {
		c.Note("%s does not exist; the first start makes it", dataDir)
	}
	const makeRoom = "Free some or enlarge the disk: an engine that can't write loses state. " +
		"A shorter --keep-caches, --keep-logs or --keep-plans makes cmpd keep less."
	if free := disk.Free >> 20; free < leastMB {
		c.Find(fmt.Sprintf("%s has %d MB free, under %d MB", dir, free, leastMB), makeRoom)
	} else {
		c.Note("%s has %d MB free", dir, free)
	}
	if disk.Files > 0 && disk.FreeFiles < fewestInodes {
		c.Find(fmt.Sprintf("%s has room for only %d more files", dir, disk.FreeFiles), makeRoom)
	}
	if disk.NoExec {
		c.Find(dir+" is mounted noexec, and providers run from it",
			"Mount it without noexec, or choose another --data-dir.")
	}
	return c
}

func writableDisk(dir string) (process.Disk, error) {
	if err := unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK); err != nil {
		return process.Disk{}, err
	}
	return process.DiskOf(dir)
}
