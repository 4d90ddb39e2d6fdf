package driver

import (
	"context"
	"errors"
	"strings"

	"cmpd/internal/format/filetree"
)

// Adopter is a driver that writes a template for resources which exist already.
type Adopter interface {
	// Outline gives the template without any resources, from which cmpd learns what to give it of the account.
	// It is an error if the adoption has a type that the engine can't have.
	Outline(adoption Adoption) (Files, error)
	// Adopt reads the resources, writes their template, and plans it. It changes nothing. The request's Template is the
	// outline, and the observer gets only text for the log.
	Adopt(ctx context.Context, request Request, adoption Adoption, observer Observer) (*Adopted, error)
}

// Adoption is the resources that are to get a template. All are in one account and location.
type Adoption struct {
	Resources []Stray `json:"resources"`
	Location  string  `json:"location"`
	// Providers are those of the account's cloud, by name or by source address.
	Providers []string `json:"providers,omitempty"`
	// Arguments are those of these providers that the template has to take through variables.
	Arguments []ProviderArgument `json:"arguments,omitempty"`
}

// Stray is a resource that no stack has.
type Stray struct {
	Type string `json:"type"`
	// ID is what its engine imports it by, and Name what people call it.
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (s Stray) String() string { return "the " + s.Type + " " + s.ID }

// ProviderArgument is one that cmpd fills from the account.
type ProviderArgument struct {
	Name       string `json:"name"`
	IsLocation bool   `json:"is_location,omitempty"`
	IsSecret   bool   `json:"is_secret,omitempty"`
}

// Adopted is what an Adopter has written.
type Adopted struct {
	// Files hold no secret.
	Files Files
	// State has the resources, at the Addresses, which are in the order of the adoption's Resources.
	State     []byte
	Addresses []string
	// Plan is that of the Files and the State. It has changes only where no template was found that avoids them.
	Plan *Plan
}

// Files is a template that cmpd has written: the text of each file, by its name.
type Files map[string]string

// Tree gives the files as a source.
func (f Files) Tree() (*filetree.Tree, error) {
	tree := filetree.New()
	for name, text := range f {
		if err := tree.AddFile(name, int64(len(text)), false, strings.NewReader(text)); err != nil {
			return nil, err
		}
	}
	return tree, tree.Finish()
}

// Template reads the files as a template that is stored nowhere, and that downloads nothing.
func (f Files) Template(d Driver, engine string) (*Template, error) {
	tree, err := f.Tree()
	if err != nil {
		return nil, err
	}
	all := d.Discover(tree)
	if len(all) != 1 {
		return nil, errors.New("the files are not one template")
	}
	found := all[0]
	schema, err := d.Describe(engine, found.Path, found.Config)
	return &Template{Version: found.Version, Path: found.Path, Schema: schema, Source: inMemory{tree}}, err
}

type inMemory struct{ tree *filetree.Tree }

func (m inMemory) Files(context.Context) (*filetree.Tree, error)                     { return m.tree, nil }
func (inMemory) Downloads(context.Context, string) (*filetree.Tree, error)           { return nil, nil }
func (inMemory) KeepDownloads(context.Context, string, *filetree.Tree, []byte) error { return nil }
