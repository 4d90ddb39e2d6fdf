package definitions

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// entry reads the definition of that kind which the route names, even if it is deleted.
func (p pages) entry(ctx context.Context, r *ui.Request, plural string) (e entry, err error) {
	if e.kind, err = p.kind(plural); err != nil {
		return e, err
	}
	ref := e.ref(r.Param("name"))
	found, err := p.Defs.Get(ctx, r.Caller, ref)
	if fault.CodeOf(err) == fault.NotFound && r.Caller.Can(e.Read) {
		return p.deletedEntry(ctx, r, e.kind, err)
	} else if err != nil {
		return e, err
	}
	e.def, e.shipped = found.Definition, p.Defs.IsShipped(ref)
	if e.newest, err = p.Defs.Version(ctx, r.Caller, ref, found.Version); err != nil {
		return e, err
	}
	if credential, ok := e.def.(*creds.Credential); ok && credential.Type == "aws" {
		e.otherAccounts, err = p.all(ctx, r, "ServiceAccount")
		e.otherAccounts = slices.DeleteFunc(e.otherAccounts, func(def defs.Definition) bool {
			account := def.(*creds.Account)
			return account.Cloud == creds.Local || account.Credential == credential.Name
		})
	}
	return e, err
}

// deletedEntry gives notFound if there never was a definition of the route's name.
func (p pages) deletedEntry(ctx context.Context, r *ui.Request, k kind, notFound error) (entry, error) {
	all, err := p.deletedEntries(ctx, r, k)
	if i := slices.IndexFunc(all, func(e entry) bool { return e.name() == r.Param("name") }); i >= 0 {
		return all[i], nil
	}
	return entry{}, cmp.Or(err, notFound)
}

// version reads the version that a field of the query names, or else the one with that number.
// One that went back to the shipped definition has that definition.
func (p pages) version(
	ctx context.Context, r *ui.Request, ref defs.Ref, field string, number int,
) (defs.Version, error) {
	if text := r.Query(field); text != "" {
		var err error
		if number, err = strconv.Atoi(text); err != nil {
			return defs.Version{}, fault.At(field, "this must be the number of a version")
		}
	}
	version, err := p.Defs.Version(ctx, r.Caller, ref, number)
	if err != nil || !version.Reverted {
		return version, err
	}
	shipped, err := p.Defs.Version(ctx, r.Caller, ref, 0)
	version.Definition = shipped.Definition
	return version, err
}

func (p pages) edit(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r, r.Param("plural"))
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
