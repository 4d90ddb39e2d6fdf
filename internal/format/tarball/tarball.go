// Package tarball carries a folder that cmpd made itself as tar.gz. Users' sources have their own, stricter reader.
package tarball

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// MaxBytes bounds the files of one archive.
const MaxBytes = 300 << 20

// Walk visits what Pack would ask about.
func Walk(dir string, visit func(name string, info fs.FileInfo)) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return walk(root.FS(), func(name string, info fs.FileInfo) error {
		visit(name, info)
		return nil
	})
}

func walk(files fs.FS, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

// Pack archives the files, links and folders below dir that include takes. It reads nothing outside dir.
func Pack(dir string, include func(name string, info fs.FileInfo) bool) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var out bytes.Buffer
	var size int64
	zipped, files := gzip.NewWriter(&out), root.FS()
	archive := tar.NewWriter(zipped)
	err = walk(files, func(name string, info fs.FileInfo) error {
		if !include(name, info) {
			return nil
		}
		size += info.Size()
		if size > MaxBytes {
			return fmt.Errorf("the files are larger than %d MB", MaxBytes>>20)
		}
		return add(archive, files, name, info)
	})
	if err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	if err := zipped.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func add(archive *tar.Writer, files fs.FS, name string, info fs.FileInfo) error {
	link, _ := fs.ReadLink(files, name)
	header, err := tar.FileInfoHeader(info, link)
	if err != nil {
		return err
	}
	header.Name, header.Uid, header.Gid, header.Uname, header.Gname = name, 0, 0, "", ""
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(archive, file)
	return err
}

// Unpack writes an archive into a folder that exists, over what is there. Nothing is written outside it.
// PassOver, which may be nil, is asked about each name.
func Unpack(dir string, data io.Reader, passOver func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped, err := gzip.NewReader(data)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if passOver != nil && passOver(header.Name) {
			continue
		}
		if err := extract(root, header, archive); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, 0o700)
	}
	if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
		return err
	}
	if err := root.RemoveAll(header.Name); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
