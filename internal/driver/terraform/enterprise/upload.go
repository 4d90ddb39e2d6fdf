package enterprise

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/format/filetree"
)

// Module is the root module of a run.
type Module struct {
	Source *filetree.Tree
	// Path is its folder in the source, and Files are the paths of all that it may read. Nothing else is uploaded.
	Path  string
	Files []string
	// Repairs holds, by path, the files that are rewritten for a run.
	Repairs map[string][]byte
	// ProviderVersions are further constraints, by source address.
	ProviderVersions map[string]string
}

// canRunIn reports whether it can be laid out for a workspace with this working directory.
func (m Module) canRunIn(dir string) bool {
	isOutside := func(name string) bool { return m.Path != "." && !strings.HasPrefix(name, m.Path+"/") }
	return path.Clean(dir) == m.Path || filepath.IsLocal(path.Clean(dir)) && !slices.ContainsFunc(m.Files, isOutside)
}

// workingDirectory is the one in which it can always run.
func (m Module) workingDirectory() string {
	if m.Path == "." {
		return ""
	}
	return m.Path
}

// pack gives a tar.gz with the root module in a folder for which canRunIn is true.
func (m Module) pack(dir string, providers overrides.Providers) ([]byte, error) {
	tree, added := filetree.New(), overrides.Constraints(m.ProviderVersions)
	added[messageVariable+".tf.json"] = []byte(messageDeclaration)
	maps.Copy(added, providers.Files(slices.Collect(maps.Keys(m.Source.Config(m.Path)))))
	for name, data := range added {
		if err := tree.AddFile(path.Join(dir, name), int64(len(data)), false, bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	for _, name := range m.Files {
		if err := m.add(tree, name, path.Join(dir, relative(m.Path, name))); err != nil {
			return nil, err
		}
	}
	if err := tree.Finish(); err != nil {
		return nil, err
	}
	return tree.Archive()
}

func (m Module) add(tree *filetree.Tree, name, as string) error {
	if m.Source.WhyAbsent(name) != "" {
		return nil
	}
	data, isExecutable, isFile := m.Source.File(name)
	if repaired, ok := m.Repairs[name]; ok {
		data = repaired
	}
	if isFile {
		return tree.AddFile(as, int64(len(data)), isExecutable, bytes.NewReader(data))
	}
	if folder := m.Source.Resolve(name); folder != "" {
		return tree.AddLink(as, relative(path.Dir(name), folder))
	}
	return nil
}

func relative(from, to string) string {
	way, _ := filepath.Rel(from, to) // both are within the source
	return way
}

// upload gives the id of a configuration version that is ready for a run.
func (s *session) upload(ctx context.Context, module Module) (string, error) {
	providers, _ := overrides.ForProviders(s.request.Providers)
	archive, err := module.pack(s.workspace.WorkingDirectory, providers)
	if err != nil {
		return "", fmt.Errorf("packing the template: %w", err)
	}
	// A version takes one upload, so each try has its own. One that is left over starts no run.
	version, err := fetch(ctx, s.client, "uploading the template", func() (*tfe.ConfigurationVersion, error) {
		version, err := s.ConfigurationVersions.Create(ctx, s.workspace.ID,
			tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false), Speculative: &s.request.PlanOnly})
		if err != nil {
			return nil, err
		}
		return version, s.ConfigurationVersions.UploadTarGzip(ctx, version.UploadURL, bytes.NewReader(archive))
	})
	for pause := s.newPause(s.poll); err == nil; {
		id := version.ID
		version, err = fetch(ctx, s.client, "asking about the upload", func() (*tfe.ConfigurationVersion, error) {
			return s.ConfigurationVersions.Read(ctx, id)
		})
		switch {
		case err != nil:
		case version.Status == tfe.ConfigurationUploaded:
			return version.ID, nil
		case version.Status == tfe.ConfigurationErrored:
			err = fmt.Errorf("%s can't unpack the template: %s", s.host, version.ErrorMessage)
		default:
			err = pause.wait(ctx, 0)
		}
	}
	return "", err
}
