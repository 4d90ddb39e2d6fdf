package designer

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

func (p pages) item(ctx context.Context, r *ui.Request) (templ.Component, error) {
	s, err := p.subject(ctx, r, itemKind, &catalog.Item{})
	if err != nil {
		return nil, err
	}
	material, err := p.Catalog.Material(ctx, p.DB, r.Caller, s.stored)
	return itemPage(s, material), err
}

// draftForm gives the form that the editor's fields would make. It stores nothing.
func (p pages) draftForm(ctx context.Context, r *ui.Request) (any, error) {
	var body any
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	var draft catalog.Draft
	var problems fault.Problems
	defs.Decode(&problems, "", body, &draft)
	return p.Catalog.DraftForm(ctx, p.DB, r.Caller, r.Param("name"), draft, problems)
}
