package inventory

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/search"
	"cmpd/web/ui"
)

// How many hits of each kind a search shows at first, and at most.
const firstHits, mostHits = 10, 200

func (p pages) search(ctx context.Context, r *ui.Request) (templ.Component, error) {
	text, limit := r.Query("q"), firstHits
	if text == "" {
		return searchPage(text, search.Results{}), nil
	}
	if r.Query("more") != "" {
		limit = mostHits
	}
	results, err := p.Search.Search(ctx, r.Caller, text, limit)
	return searchPage(text, results), err
}

func hitsOf(results search.Results, kind search.Kind) []search.Hit {
	return slices.DeleteFunc(slices.Clone(results.Items), func(hit search.Hit) bool { return hit.Kind != kind })
}
