package now

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
)

const (
	// maxPage is also the default limit, as in ServiceNow.
	maxPage  = 10_000
	maxPairs = 100
)

// page is the part of a table that a list asks for.
type page struct {
	query            string
	limit, offset    int
	noCount, noLinks bool
}

func readPage(p *params) page {
	return page{
		query: p.text("sysparm_query"), limit: p.number("sysparm_limit", 1, maxPage),
		offset:  p.number("sysparm_offset", 0, 0),
		noCount: p.flag("sysparm_no_count"), noLinks: p.flag("sysparm_suppress_pagination_header"),
	}
}

// readPairs takes each parameter that is no option as field=value.
func readPairs(p *params) (groups [][]cmdb.Condition) {
	for _, field := range defs.Keys(p.values) {
		if strings.HasPrefix(field, "sysparm_") {
			continue
		}
		for _, value := range p.values[field] {
			groups = append(groups, where(field, "=", value)...)
		}
		p.values.Del(field)
	}
	if len(groups) > maxPairs {
		p.Add("", "there may be %d pairs of field=value", maxPairs)
	}
	return groups
}

func (r *routes) listRecords(ctx context.Context, w http.ResponseWriter, c *call) error {
	page, pairs := readPage(&c.params), readPairs(&c.params)
	t, err := r.openTable(ctx, c)
	if err != nil {
		return err
	}
	rows, err := t.list(ctx, w, c, page, pairs)
	switch {
	case err != nil:
		return err
	case len(rows) == 0 && strings.HasPrefix(c.URL.Path, Prefix+"/v1/"):
		return noRecord("no record matches")
	}
	return writeJSON(w, http.StatusOK, result[[]row]{rows})
}

// list gives one page, and sets the headers that tell of the others.
func (t *table) list(
	ctx context.Context, w http.ResponseWriter, c *call, page page, pairs [][]cmdb.Condition,
) ([]row, error) {
	// The one record past the limit tells whether more follow.
	limit := min(page.limit, maxPage)
	search := t.search(page.query, pairs)
	search.Limit, search.Offset = limit+1, page.offset
	records, err := t.CMDB.Search(ctx, t.DB, search)
	more := len(records) > limit
	switch {
	case err != nil:
		return nil, err
	case more && page.limit > maxPage:
		// Scripts ask for everything with a huge limit, and would take a cut list for the whole.
		return nil, fault.At("sysparm_limit",
			"a page may have %d records, and more match: page with sysparm_offset", maxPage)
	}
	rows, err := t.show(ctx, records[:min(limit, len(records))])
	if err != nil {
		return nil, err
	}
	total := page.offset + len(records)
	if !page.noCount {
		if more || len(records) == 0 && page.offset > 0 {
			if total, err = t.CMDB.Count(ctx, t.DB, search); err != nil {
				return nil, err
			}
		}
		w.Header().Set("X-Total-Count", strconv.Itoa(total))
	}
	if !page.noLinks && (more || page.offset > 0) {
		w.Header().Set("Link", t.pageLinks(c, page, total))
	}
	return rows, nil
}

// pageLinks needs only a total that reaches past this page if more follow, unless it is to name the last page.
func (t *table) pageLinks(c *call, page page, total int) string {
	var links []string
	add := func(rel string, offset int) {
		query := c.URL.Query()
		query.Set("sysparm_limit", strconv.Itoa(page.limit))
		query.Set("sysparm_offset", strconv.Itoa(offset))
		links = append(links, fmt.Sprintf("<%s%s?%s>;rel=%q", t.origin, c.URL.EscapedPath(), query.Encode(), rel))
	}
	add("first", 0)
	if page.offset > 0 {
		add("prev", max(0, page.offset-page.limit))
	}
	if next := page.offset + page.limit; next < total {
		add("next", next)
	}
	if !page.noCount {
		add("last", max(0, total-1)/page.limit*page.limit)
	}
	return strings.Join(links, ",")
}
