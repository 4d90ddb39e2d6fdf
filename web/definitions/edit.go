package definitions

import (
	"context"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// entry reads the definition that the route names.
func (p pages) entry(ctx context.Context, r *ui.Request) (e entry, err error) {
	if e.kind, err = p.kind(r); err != nil {
		return e, err
	}
	ref := e.ref(r.Param("name"))
	found, err := p.Defs.Get(ctx, r.Caller, ref)
	if err != nil {
		return e, err
	}
	e.def, e.shipped = found.Definition, p.Defs.IsShipped(ref)
	e.newest, err = p.Defs.Version(ctx, r.Caller, ref, found.Version)
	return e, err
}

// version reads the version that a field of the query names, or else the one with that number.
func (p pages) version(
	ctx context.Context, r *ui.Request, ref defs.Ref, field string, number int,
) (defs.Version, error) {
	if text := r.Query(field); text != "" {
		var err error
		if number, err = strconv.Atoi(text); err != nil {
			return defs.Version{}, fault.At(field, "this must be the number of a version")
		}
	}
	return p.Defs.Version(ctx, r.Caller, ref, number)
}

func (p pages) edit(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r)
	if err != nil {
		return nil, err
	}
	var shown any = e.def
	if r.Query("restore") != "" {
		old, err := p.version(ctx, r, e.ref(e.name()), "restore", 0)
		if err != nil {
			return nil, err
		}
		if shown = old.Definition; shown == nil {
			return nil, fault.New(fault.NotFound, "version %d is a deletion, and has nothing to restore", old.Version)
		}
	}
	text, err := asYAML(shown)
	return editPage(e, text), err
}
