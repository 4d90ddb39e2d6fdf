package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/postgres"
)

func auditCommand(console Console) *cobra.Command {
	var output format
	var limit uint
	filters := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List or export who did what",
		Long: "List the audit log, newest first. The table has the newest 100 entries. " +
			"With -o, all are written, page by page.",
		Example: `  cmpd audit --actor dana --since 24h
  cmpd audit --action reveal --target web1
  cmpd audit --action destroy --since 2026-03-01 --until 2026-03-01
  cmpd audit --order 12
  cmpd audit --since 2026-01-01 --until 2026-04-01 -o csv > audit.csv`,
		Args: arguments(0, 0),
		RunE: withClient(console, func(cmd *cobra.Command, c client, _ []string) error {
			query := givenFlags(filters)
			// The table shows local time, and the server takes UTC.
			for _, bound := range []string{"since", "until"} {
				if query.Has(bound) {
					query.Set(bound, audit.InUTC(query.Get(bound), time.Local))
				}
			}
			if output != "" {
				return c.exportAudit(cmd.Context(), &auditExport{out: console.Out, format: output}, query, int(limit))
			}
			entries, err := c.list(cmd.Context(), "/audit", query, cmp.Or(int(limit), 100))
			if err != nil {
				return err
			}
			columns := []string{"at", "actor", "source", "action", "target", "outcome", "order_number"}
			return getter{console: console}.printItems(entries, listing{plural: "entries", columns: columns})
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().UintVar(&limit, "limit", 0, "list this many at most")
	filters.String("actor", "", "only what this user did")
	filters.String("action", "", "only this action, those that start with these words, or orders such as destroy")
	filters.String("order", "", "only the entries about the order with this number or id")
	filters.String("outcome", "", "only those that are done, denied or failed, or the orders with this status")
	filters.String("target", "", "only the entries whose target holds this text")
	filters.String("source", "", "only what came from this address")
	filters.String("since", "",
		"from this time on: one from the table, RFC 3339, a date in UTC, or a time ago, such as 24h or 7d")
	filters.String("until", "",
		"before this time, or up to and including one from the table; the date of --since gives that day")
	cmd.Flags().AddFlagSet(filters)
	return cmd
}

func (c client) exportAudit(ctx context.Context, export *auditExport, query url.Values, limit int) error {
	for {
		size := 1000
		if limit > 0 {
			size = min(size, limit-export.count)
		}
		query.Set("limit", fmt.Sprint(size))
		var part postgres.List[audit.Entry]
		if err := c.get(ctx, "/audit?"+query.Encode(), &part); err != nil {
			return err
		}
		isLast := part.Next == "" || export.count+len(part.Items) == limit
		if err := export.write(part.Items, isLast); err != nil || isLast {
			return err
		}
		query.Set("cursor", part.Next)
	}
}

// auditExport writes one document of many pages, and holds only one of them at a time.
type auditExport struct {
	out    io.Writer
	format format
	count  int
}

func (x *auditExport) write(entries []audit.Entry, isLast bool) error {
	isFirst := x.count == 0
	x.count += len(entries)
	switch {
	case x.format == "csv":
		var rows [][]string
		if isFirst {
			rows = append(rows, audit.Columns)
		}
		for _, e := range entries {
			rows = append(rows, e.Row())
		}
		return csv.NewWriter(x.out).WriteAll(rows)
	case isFirst && isLast:
		return x.format.print(x.out, listOf(entries))
	case x.format == "yaml":
		if isFirst {
			fmt.Fprintln(x.out, "items:")
		}
		return x.format.print(x.out, entries)
	}
	var text []byte
	for i, e := range entries {
		before := ",\n"
		if isFirst && i == 0 {
			before = "{\"items\": [\n"
		}
		text = append(append(text, before...), jsonval.Text(e)...)
	}
	if isLast {
		text = append(text, "\n]}\n"...)
	}
	_, err := x.out.Write(text)
	return err
}
