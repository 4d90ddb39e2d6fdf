package designer

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/processors"
	"cmpd/web/ui"
)

// library is what a step can call, and the classes that a block can have.
type library struct {
	Methods capi.Registry `json:"methods"`
	// Scripts are names, by type.
	Scripts map[processors.ScriptType][]string `json:"scripts"`
	Blocks  []callable                         `json:"blocks"`
	classes []*cmdb.Class
}

// callable is a block, with operations that have no steps.
type callable struct {
	Name       string             `json:"name"`
	Operations []blocks.Operation `json:"operations"`
}

func (p pages) block(ctx context.Context, r *ui.Request) (templ.Component, error) {
	s, err := p.subject(ctx, r, blockKind, &blocks.Block{})
	if err != nil {
		return nil, err
	}
	lib, err := p.library(ctx, r)
	return blockPage(s, s.Definition.(*blocks.Block), lib), err
}

// libraryPart lets an open designer learn of what was stored since, such as a processor written in another tab.
func (p pages) libraryPart(ctx context.Context, r *ui.Request) (templ.Component, error) {
	lib, err := p.library(ctx, r)
	return templ.JSONScript("library", lib), err
}

func (p pages) library(ctx context.Context, r *ui.Request) (library, error) {
	scripts, err := defs.All[*processors.Script](ctx, p.Defs, r.Caller, scriptKind.name)
	if err != nil {
		return library{}, err
	}
	others, err := defs.All[*blocks.Block](ctx, p.Defs, r.Caller, blockKind.name)
	if err != nil {
		return library{}, err
	}
	classes, err := defs.All[*cmdb.Class](ctx, p.Defs, r.Caller, "CIClass")
	if err != nil {
		return library{}, err
	}
	methods, err := p.Blocks.APIs.Methods(ctx, p.DB)
	if err != nil {
		return library{}, err
	}
	lib := library{Methods: methods, Scripts: map[processors.ScriptType][]string{}, classes: classes}
	for _, script := range scripts {
		lib.Scripts[script.Type] = append(lib.Scripts[script.Type], script.Name)
	}
	for _, block := range others {
		c := callable{Name: block.Name, Operations: []blocks.Operation{}}
		for _, iface := range block.Interfaces {
			for _, operation := range iface.Operations {
				c.Operations = append(c.Operations, blocks.Operation{
					Name: operation.Name, Parameters: operation.Parameters,
				})
			}
		}
		lib.Blocks = append(lib.Blocks, c)
	}
	return lib, nil
}
