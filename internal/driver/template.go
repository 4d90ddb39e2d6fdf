package driver

import (
	"context"
	"strings"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/git"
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

// UnpublishedPrefix starts the Version of code that is only planned. No two readings of such code share a Version.
const UnpublishedPrefix = "unpublished:"

// IsUnpublished reports whether a Version is that of such code, which must leave nothing that other runs use.
func IsUnpublished(version string) bool { return strings.HasPrefix(version, UnpublishedPrefix) }

// Source gives a driver the stored files of a template's version.
type Source interface {
	// Files gives the whole source that the template is in.
	Files(ctx context.Context) (*filetree.Tree, error)
	// Downloads gives what KeepDownloads has stored for a variant; nil if it has stored nothing. A variant is the
	// engine's name, and whatever else decides what is fetched.
	Downloads(ctx context.Context, variant string) (*filetree.Tree, error)
	// KeepDownloads stores the code that an engine has fetched for this version, unless another worker was first.
	// So each worker runs the same code, and a stack can be destroyed after that code's repository is gone.
	// Origins are for Downloader.Moved, and may be nil.
	KeepDownloads(ctx context.Context, variant string, files *filetree.Tree, origins []byte) error
}

// Downloader is a driver whose runs fetch code by names that can come to mean other code, such as a branch.
type Downloader interface {
	// Moved asks what the origins of some downloads mean today, and describes those that have changed. It is empty if
	// none has. An origin that can't be asked counts as the same, and is named in the error.
	Moved(ctx context.Context, origins []byte, auth git.Auth, scratch string) (string, error)
}

// Enter is called by a driver before it parses or evaluates a part of a user's file. A new version is first read in a
// process with limits, which sets this to learn which file has broken them. An error says that this one has, and the
// driver reports that as its mistake.
var Enter = func(string) error { return nil }
