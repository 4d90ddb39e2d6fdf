package checks

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"cmpd/internal/executor/local"
)

// The limits of a check's output folder.
const (
	maxOutputBytes   = 32 << 20
	maxOutputEntries = 1000
)

// readOutput gives the files in the output folder, by their paths. Anything else there is an error, since a link could
// lead to what the program itself may not read, and since to pass over it would be to pass the plan.
func readOutput(folder local.Folder) (map[string][]byte, error) {
	root, err := os.OpenRoot(folder.Source())
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(outputName); err != nil || !info.IsDir() {
		return nil, errors.New("the folder is gone")
	}
	files, room, entries := map[string][]byte{}, maxOutputBytes, 0
	err = fs.WalkDir(root.FS(), outputName, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, outputName+"/")
		switch entries++; {
		case entries > maxOutputEntries:
			return fmt.Errorf("there are more than %d files", maxOutputEntries)
		case err != nil || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link, or no plain file", name)
		}
		files[name], err = readAtMost(root, path, room+1)
		if room -= len(files[name]); room < 0 {
			return fmt.Errorf("with %s it is larger than %d MB", name, maxOutputBytes>>20)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

func readAtMost(root *os.Root, path string, limit int) ([]byte, error) {
	// A process that the program has left may have made it a pipe since, on which an open or a read would wait.
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is no plain file", path)
	}
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}
