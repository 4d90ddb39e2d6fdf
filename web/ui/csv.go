package ui

import (
	"context"
	"encoding/csv"
	"net/http"
	"time"

	"cmpd/internal/api/gate"
	"cmpd/internal/platform/postgres"
)

// Rows gives one part of a table, and the cursor of the next. Users' text in its cells must have passed csvcell.Of.
type Rows func(ctx context.Context, r *Request, page postgres.Page) (rows [][]string, next string, err error)

// GetCSV adds a download of a whole table, which holds only one part of it at a time. The file is named with the date.
func (s *Site) GetCSV(pattern, name string, columns []string, read Rows) {
	s.Router.With(s.Gate.Admit(gate.Cookie, s.Refuse)).Get(pattern, func(w http.ResponseWriter, request *http.Request) {
		ctx, r, page := request.Context(), NewRequest(request), postgres.Page{Limit: 1000}
		rows, next, err := read(ctx, r, page)
		if err != nil {
			s.Refuse(w, request, err)
			return
		}
		file := name + "-" + time.Now().UTC().Format(time.DateOnly) + ".csv"
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", `attachment; filename="`+file+`"`)
		rows = append([][]string{columns}, rows...)
		for csv.NewWriter(w).WriteAll(rows) == nil && next != "" {
			page.Cursor = next
			if rows, next, err = read(ctx, r, page); err != nil {
				if ctx.Err() == nil {
					s.Log.Error("writing a CSV file", "path", request.URL.Path, "error", err)
				}
				// A broken connection fails the download. A clean end would pass a part off as the whole.
				panic(http.ErrAbortHandler)
			}
		}
	})
}
