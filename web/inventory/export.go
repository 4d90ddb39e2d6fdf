package inventory

import (
	"context"
	"strconv"
	"time"

	"cmpd/internal/format/csvcell"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

// ciColumns has the attributes as one cell of JSON, since a file is begun before all their names are known.
var ciColumns = []string{
	"id", "class", "name", "object_id", "address", "stack", "retired", "drifted", "attributes",
	"owner", "group", "unowned", "last_seen",
}

func (p pages) ciRows(ctx context.Context, r *ui.Request, page postgres.Page) ([][]string, string, error) {
	list, stackNames, err := p.findCIs(ctx, r, page, false)
	var rows [][]string
	for _, ci := range list.Items {
		lastSeen := ""
		if ci.LastSeen != nil {
			lastSeen = ci.LastSeen.UTC().Format(time.RFC3339)
		}
		rows = append(rows, cells(ci.ID, ci.Class, ci.Name, ci.ObjectID, ci.Address, stackNames[ci.StackID],
			ci.Retired, ci.Drifted, ci.Attributes, ci.Owner, ci.Group, ci.Unowned, lastSeen))
	}
	return rows, list.Next, err
}

var impactColumns = []string{"id", "depth", "class", "name", "object_id", "stack", "owner", "group"}

// mostExported bounds an export of the impact, as it does the route in REST.
const mostExported = 10_000

func (p pages) impactRows(ctx context.Context, r *ui.Request, _ postgres.Page) ([][]string, string, error) {
	impact, err := p.CMDB.Impact(ctx, r.Caller, r.Param("id"), impactDepth, mostExported)
	var rows [][]string
	for _, d := range impact.Items {
		rows = append(rows, cells(d.ID, strconv.Itoa(d.Depth), d.Class, d.Name, d.ObjectID, d.Stack, d.Owner, d.Group))
	}
	return rows, "", err
}

func cells(values ...any) []string {
	row := make([]string, len(values))
	for i, value := range values {
		row[i] = csvcell.Of(value)
	}
	return row
}
