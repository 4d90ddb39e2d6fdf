package inventory

import (
	"context"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/web/ui"
)

// mostFolded parts are shown under one CI.
const mostFolded = 20

// isFiltered reports whether a list looks for something, which may be a part. Parts then have rows of their own.
func isFiltered(r *ui.Request) bool {
	return r.Query("search") != "" || r.Query("query") != "" || r.Query("retired") != "" ||
		r.Query("class") != "" && cmdb.FullName(r.Query("class")) != cmdb.RootClass
}

// foldParts reads a CI's parts, and takes them out of its picture.
func (p pages) foldParts(ctx context.Context, caller auth.Caller, d *detail) error {
	parts, err := p.CMDB.Parts(ctx, caller, []*cmdb.CI{d.CI}, mostFolded+1)
	d.parts = parts[d.ID]
	d.impact.Items = slices.DeleteFunc(d.impact.Items, func(dependant cmdb.Dependant) bool {
		return slices.ContainsFunc(d.parts, func(part *cmdb.CI) bool { return part.ID == dependant.ID })
	})
	return err
}

// noteParts says in each box how many parts are folded under it. The count comes first, since a caption may be cut.
func (p *picture) noteParts(parts map[string][]*cmdb.CI) {
	for _, n := range p.nodes {
		if own := parts[n.id]; len(own) > 0 {
			n.caption = countParts(own) + " · " + n.caption
		}
	}
}
