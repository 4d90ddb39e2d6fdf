package driver

import (
	"context"

	"cmpd/internal/format/filetree"
)

// Config is the files that a driver needs to describe a template, by folder and name. They are stored beside the
// template's version, so that a form needs none of its other files.
type Config map[string]map[string][]byte

// Found is a template in a source.
type Found struct {
	// Path is the folder or file by which an item names it. RunsAt differs from it where that is a link.
	Path, RunsAt string
	// Engine is the one that an item gets unless it names another.
	Engine string
	// Version is a digest of all that can matter to the template. filetree.Tree.DigestOf makes one.
	Version string
	// Error says why it can't be ordered, with the file and line. It is empty if it can.
	Error    string
	Warnings []string
	Config   Config
	Readme   []byte
	// IsRoot is false for one that is only a part of others. It can be ordered, but is not listed.
	IsRoot bool
}

// Template is one version of a template, as one engine reads it.
type Template struct {
	Version string
	// Path is its folder or file in the source.
	Path string
	*Schema
	Source Source
}

// Source gives a driver the stored files of a template's version.
type Source interface {
	// Files gives the whole source that the template is in.
	Files(ctx context.Context) (*filetree.Tree, error)
	// Downloads gives what KeepDownloads has stored for an engine; nil if it has stored nothing.
	Downloads(ctx context.Context, engine string) (*filetree.Tree, error)
	// KeepDownloads stores the code that an engine has fetched for this version, unless another worker was first.
	// So each worker runs the same code, and a stack can be destroyed after that code's repository is gone.
	KeepDownloads(ctx context.Context, engine string, files *filetree.Tree) error
}
