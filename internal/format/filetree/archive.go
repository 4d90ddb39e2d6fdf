package filetree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"cmpd/internal/platform/fault"
)

// FromArchive reads a tar.gz.
func FromArchive(archive io.Reader) (*Tree, error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return nil, fault.New(fault.Invalid,
			"the source is not a tar.gz archive; make one with: tar czf source.tar.gz -C FOLDER .")
	}
	s := New()
	// Headers and left-out files count too, or a small archive could keep the reader busy for hours.
	const maxUnzipped = 4 * MaxBytes
	limited := &io.LimitedReader{R: unzipped, N: maxUnzipped}
	reader := tar.NewReader(limited)
	for {
		header, err := reader.Next()
		switch {
		case limited.N <= 0:
			return nil, s.Reserve(maxUnzipped)
		case errors.Is(err, io.EOF):
			// The checksum comes last.
			if _, err := io.Copy(io.Discard, limited); err != nil {
				return nil, damaged(err)
			}
			return s, s.Finish()
		case err != nil:
			return nil, damaged(err)
		}
		if err := s.addEntry(header, reader); err != nil {
			return nil, err
		}
	}
}

func damaged(cause error) error {
	return fault.New(fault.Invalid, "the archive is damaged or cut short: %s", cause)
}

func (s *Tree) addEntry(header *tar.Header, content io.Reader) error {
	if Ignored(header.Name) {
		return nil
	}
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeXGlobalHeader:
		return nil
	case tar.TypeReg, tar.TypeGNUSparse:
		return s.AddFile(header.Name, header.Size, header.Mode&0o100 != 0, content)
	case tar.TypeSymlink:
		return s.AddLink(header.Name, header.Linkname)
	case tar.TypeLink:
		if original, ok := s.files[path.Clean(header.Linkname)]; ok && original.link == "" {
			return s.AddFile(header.Name, int64(len(original.data)), original.executable,
				bytes.NewReader(original.data))
		}
	}
	return fault.New(fault.Invalid, "%s is not a file, a folder or a link within the source", header.Name)
}

// FromFolder reads a folder.
func FromFolder(dir string) (*Tree, error) { return FromFS(os.DirFS(dir)) }

// FromFS reads a file system.
func FromFS(files fs.FS) (*Tree, error) {
	return fromFS(files, func(string, bool) bool { return false })
}

// fromFS asks isLeftOut about each folder before what is in it.
func fromFS(files fs.FS, isLeftOut func(name string, isDir bool) bool) (*Tree, error) {
	s := New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name != "." && isLeftOut(name, true):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && Ignored(name):
			return fs.SkipDir
		case isLeftOut(name, entry.IsDir()) || entry.IsDir() || Ignored(name):
			return nil
		}
		return s.addFrom(files, name)
	})
	if err != nil {
		return nil, err
	}
	return s, s.Finish()
}

func (s *Tree) addFrom(files fs.FS, name string) error {
	info, err := fs.Lstat(files, name)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := fs.ReadLink(files, name)
		if err != nil {
			return err
		}
		return s.AddLink(name, target)
	case !info.Mode().IsRegular():
		return nil // a socket or a pipe is no part of a template
	}
	content, err := files.Open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	return s.AddFile(name, info.Size(), info.Mode()&0o100 != 0, content)
}

// AddTree adds another tree's files below a folder.
func (s *Tree) AddTree(dir string, other *Tree) error {
	if err := s.Reserve(other.size); err != nil {
		return err
	}
	for name, f := range other.files {
		if err := s.put(path.Join(dir, name), f); err != nil {
			return err
		}
	}
	return nil
}

// Archive writes the tree as a tar.gz.
func (s *Tree) Archive() ([]byte, error) {
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	writer := tar.NewWriter(zipped)
	for _, name := range s.Paths() {
		f := s.files[name]
		header := &tar.Header{Name: name, Mode: int64(f.mode()), Size: int64(len(f.data)), Typeflag: tar.TypeReg}
		if f.link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.link
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.data); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	if err := zipped.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
