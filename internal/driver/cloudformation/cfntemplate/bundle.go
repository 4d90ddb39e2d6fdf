package cfntemplate

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
)

// Bundle is a template with the local files that it reaches.
type Bundle struct {
	*Template
	// Nested holds the templates of its nested stacks that are local files, by logical id.
	Nested map[string]*Bundle
	// Files are the paths of all that it reaches, with itself, in order.
	Files []string

	source *filetree.Tree
}

// maxNesting is how many templates may lead to a nested one.
const maxNesting = 16

// Load reads the template at a path of a source, and those that it nests. An error starts with the file and the line.
func Load(source *filetree.Tree, name string) (*Bundle, error) {
	return (&loader{source: source, loaded: map[string]*Bundle{}}).load(source.Resolve(name))
}

type loader struct {
	source *filetree.Tree
	loaded map[string]*Bundle
	// open holds the templates that lead to the one being read.
	open []string
}

func (l *loader) load(name string) (*Bundle, error) {
	if b := l.loaded[name]; b != nil {
		return b, nil
	}
	data, _, ok := l.source.File(name)
	if !ok {
		return nil, fmt.Errorf("the source has no file %s", name)
	}
	t, err := Read(name, data)
	if err != nil {
		return nil, err
	}
	l.open = append(l.open, name)
	b := &Bundle{Template: t, Nested: map[string]*Bundle{}, Files: []string{name}, source: l.source}
	for _, a := range t.artifacts(t.body) {
		if err := l.add(b, a); err != nil {
			return nil, err
		}
	}
	slices.Sort(b.Files)
	b.Files, l.open, l.loaded[name] = slices.Compact(b.Files), l.open[:len(l.open)-1], b
	return b, nil
}

func (l *loader) add(b *Bundle, a artifact) error {
	problem := func(what string) error {
		return fmt.Errorf("%s:%w", b.Path, b.errorAt(a.at, "%s names %s, %s", a.path, a.target, what))
	}
	target := l.source.Resolve(a.target)
	_, _, isFile := l.source.File(target)
	for _, name := range l.source.Paths() {
		if why := l.source.WhyAbsent(name); why != "" && (name == a.target || isIn(name, target)) {
			return problem("and " + name + " " + why)
		}
	}
	inside := filesIn(l.source, target)
	switch {
	case path.IsAbs(a.target) || target == "":
		return problem("which is outside the source")
	case !isFile && len(inside) == 0:
		return problem("which is not in the source")
	case !isFile && a.content != zipFile:
		return problem("which is a folder, and must be a file")
	case a.content != templateFile:
		b.Files = append(b.Files, inside...)
		if isFile {
			b.Files = append(b.Files, target)
		}
	case slices.Contains(l.open, target):
		return problem("which nests this template in turn")
	case len(l.open) >= maxNesting:
		return problem(fmt.Sprintf("which is nested more than %d levels deep", maxNesting))
	default:
		nested, err := l.load(target)
		if err != nil {
			return err
		}
		b.Nested[a.logicalID], b.Files = nested, append(b.Files, nested.Files...)
	}
	return nil
}

func isIn(name, dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

// filesIn lists the files in a folder and below it.
func filesIn(source *filetree.Tree, dir string) []string {
	return slices.DeleteFunc(source.Paths(), func(name string) bool {
		if !isIn(name, dir) {
			return true
		}
		_, _, isFile := source.File(name)
		return !isFile
	})
}

// LocalFiles lists the paths that the template itself names: the templates that it nests, and the other files and
// folders.
func (t *Template) LocalFiles() (templates, others []string) {
	for _, a := range t.artifacts(t.body) {
		if a.content == templateFile {
			templates = append(templates, a.target)
		} else {
			others = append(others, a.target)
		}
	}
	return templates, others
}

// WhyBucket says why the template can't be sent to CloudFormation without a bucket; empty if it can.
func (t *Template) WhyBucket() string {
	if local := t.artifacts(t.body); len(local) > 0 {
		return "the template names local files"
	}
	if len(t.Text) > MaxBodyBytes {
		return "the template has more than 51,200 bytes"
	}
	return ""
}

// Package is a template as CloudFormation takes it.
type Package struct {
	*Template
	// URL is set for one that is too large for a request, and is among the Uploads.
	URL    string
	Nested map[string]*Package
	// Uploads are the files to put into the bucket first, by their key. A key is made of its content, so an update
	// changes a resource exactly when its file has changed.
	Uploads map[string][]byte
}

// Pack replaces each local path with a place in the bucket.
func (b *Bundle) Pack(bucket Bucket) (*Package, error) {
	p := packer{bucket: bucket, uploads: map[string][]byte{}, packed: map[*Bundle]*Package{}}
	packed, err := p.pack(b)
	if err != nil {
		return nil, err
	}
	if len(packed.Text) > MaxBodyBytes {
		packed.URL = bucket.URL + "/" + p.keep(packed.Text, ".template")
	}
	packed.Uploads = p.uploads
	return packed, nil
}

type packer struct {
	bucket  Bucket
	uploads map[string][]byte
	packed  map[*Bundle]*Package
}

func (p packer) keep(data []byte, extension string) (key string) {
	key = fmt.Sprintf("cmpd/%x%s", sha256.Sum256(data), extension)
	p.uploads[key] = data
	return key
}

func (p packer) pack(b *Bundle) (*Package, error) {
	if packed := p.packed[b]; packed != nil {
		return packed, nil
	}
	packed := &Package{Template: b.Template, Nested: map[string]*Package{}}
	p.packed[b] = packed
	body := asObject(jsonval.Map(b.body, func(leaf any) any { return leaf }))
	artifacts := b.artifacts(body)
	if len(artifacts) == 0 {
		return packed, nil
	}
	for _, a := range artifacts {
		data, _, isFile := b.source.File(a.target)
		extension := path.Ext(a.target)
		switch {
		case a.content == templateFile:
			nested, err := p.pack(b.Nested[a.logicalID])
			if err != nil {
				return nil, err
			}
			packed.Nested[a.logicalID], data, extension = nested, nested.Text, ".template"
		case a.content == zipFile && (!isFile || !bytes.HasPrefix(data, []byte("PK\x03\x04"))):
			var err error
			if data, err = zipOf(b.source, b.source.Resolve(a.target)); err != nil {
				return nil, fmt.Errorf("packing %s: %w", a.target, err)
			}
			extension = ".zip"
		}
		a.pointTo(p.bucket, p.keep(data, extension))
	}
	var err error
	packed.Template, err = Parse(b.Path, []byte(jsonval.Text(body)))
	return packed, err
}

// zipOf packs a folder or one file, to the same bytes each time.
func zipOf(source *filetree.Tree, target string) ([]byte, error) {
	names := map[string]string{}
	for _, name := range filesIn(source, target) {
		names[strings.TrimPrefix(name, target+"/")] = name
	}
	if len(names) == 0 {
		names[path.Base(target)] = target
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data, executable, _ := source.File(names[name])
		header := &zip.FileHeader{
			Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		}
		mode := fs.FileMode(0o644)
		if executable {
			mode = 0o755
		}
		header.SetMode(mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
