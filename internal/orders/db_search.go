package orders

import (
	"context"
	"regexp"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// writtenNumber takes an order's number as pages, mails and ServiceNow's routes write it.
var writtenNumber = regexp.MustCompile(`(?i)^(?:order\s*|ritm)?#?(\d{1,18})$`)

// Search gives the order whose number or id is the text, and then, newest first, those whose stack has it in its name.
func (s *Service) Search(ctx context.Context, caller auth.Caller, text string, limit int) ([]*Order, error) {
	idOrNumber := text
	if match := writtenNumber.FindStringSubmatch(text); match != nil {
		idOrNumber = match[1]
	}
	found, err := selectByIDOrNumber(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, fault.Wrap(err, "searching orders")
	}
	filter := visibleTo(caller)
	filter.Add("s.name ILIKE ?", postgres.Containing(text))
	if len(found) > 0 {
		filter.Add("o.id <> ?", found[0].ID)
	}
	clauses := filter.Where() + " ORDER BY o.number DESC LIMIT " + filter.Arg(limit-len(found))
	named, err := selectOrders(ctx, s.Pool, clauses, postgres.Planned(filter.Args...)...)
	return slices.Concat(found, named), fault.Wrap(err, "searching orders")
}
