package ui

import (
	"context"
	"net/url"
	"strings"
)

// Path joins the parts of a path, each escaped.
func Path(parts ...string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + url.PathEscape(part))
	}
	return path.String()
}

// Link adds a query, given as names and values in turn, to a path. Empty values are left out.
func Link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

// Here is Link for this page, with the rest of its query but for the cursor.
func Here(ctx context.Context, pairs ...string) string {
	return withThisQuery(ctx, Current(ctx).URL.EscapedPath(), pairs...)
}

func withThisQuery(ctx context.Context, path string, pairs ...string) string {
	query := Current(ctx).URL.Query()
	query.Del("cursor")
	return withQuery(path, query, pairs)
}

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}
