package cmdb

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// ShortestPart is the length, in bytes, from which a text is looked for within a CI's fields, and not only as a whole.
const ShortestPart = 3

// addressAttributes are the attributes that a search by text looks in. The SQL function ci_search_text has them too.
var addressAttributes = []string{"ip_address", "public_ip_address", "fqdn"}

// Find gives the CIs whose id, name, object_id, IP address or DNS name is the text, the live ones first. Then come the
// live ones that have the text within one of those, or within their address in a stack. Letter case doesn't matter.
func (s *Service) Find(ctx context.Context, caller auth.Caller, text string, limit int) ([]*CI, error) {
	v, err := visibilityOf(ctx, s.pool, caller, Own)
	if err != nil {
		return nil, err
	}
	text = postgres.Text(text)
	ids, err := selectExactMatches(ctx, s.pool, v, text, limit)
	if err != nil {
		return nil, err
	}
	if len(ids) < limit && len(text) >= ShortestPart {
		within, err := selectPartMatches(ctx, s.pool, v, text, limit, ids)
		if err != nil {
			return nil, err
		}
		ids = append(ids, within...)
	}
	cis, err := selectVisibleCIs(ctx, s.pool, v, ids[:min(len(ids), limit)])
	if err != nil {
		return nil, err
	}
	slices.SortFunc(cis, func(a, b *CI) int { return slices.Index(ids, a.ID) - slices.Index(ids, b.ID) })
	return cis, s.hideReferences(ctx, s.pool, v, cis...)
}

// Match gives the field in which Find has found the text. Another field goes before the name, which is shown anyway.
func (ci *CI) Match(text string) (field, value string) {
	record := ci.Record()
	for _, field := range slices.Concat(addressAttributes, []string{"object_id", "address", "name"}) {
		if value := jsonval.Text(record[field]); strings.Contains(strings.ToLower(value), strings.ToLower(text)) {
			return field, value
		}
	}
	return "sys_id", ci.ID
}

// StackNames gives the names of the stacks of some CIs, by their ids. Whoever sees a CI may see its stack.
func (s *Service) StackNames(ctx context.Context, cis []*CI) (map[string]string, error) {
	ids := make([]string, len(cis))
	for i, ci := range cis {
		ids[i] = ci.StackID
	}
	return selectNames(ctx, s.pool, ids)
}
