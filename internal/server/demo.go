package server

import (
	"context"
	"io/fs"
	"path"

	"cmpd/examples"
	"cmpd/internal/api"
	"cmpd/internal/defs"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// loadDemo stores the embedded examples. A definition that exists already is left as it is.
func loadDemo(ctx context.Context, services api.Services) error {
	var batch defs.Batch
	seen := map[defs.Ref]bool{}
	names, _ := fs.Glob(examples.Demo, "*/*.yaml")
	for _, name := range names {
		data, _ := examples.Demo.ReadFile(name)
		documents, err := manifest.Parse(name, data, nil)
		if err != nil {
			return err
		}
		for _, document := range documents {
			object, _ := document.Value.(map[string]any)
			ref := defs.Ref{Kind: jsonval.Text(object["kind"]), Name: jsonval.Text(object["name"])}
			if _, err := services.Defs.Get(ctx, auth.Server, ref); seen[ref] || fault.CodeOf(err) != fault.NotFound {
				continue
			}
			seen[ref] = true
			if ref.Kind == "ConfigProvider" {
				object["source"], err = uploadDemo(ctx, services,
					path.Join(path.Dir(name), jsonval.Text(object["source"])))
				if err != nil {
					return err
				}
			}
			batch.Documents = append(batch.Documents, object)
		}
	}
	_, err := services.Defs.Apply(ctx, auth.Server, batch)
	return err
}

func uploadDemo(ctx context.Context, services api.Services, dir string) (string, error) {
	files, _ := fs.Sub(examples.Demo, dir)
	source, err := filetree.FromFS(files)
	if err != nil {
		return "", err
	}
	return services.Templates.Save(ctx, source)
}
