package runs

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// writtenTemplate shows the files that an adoption has written.
func (p pages) writtenTemplate(ctx context.Context, r *ui.Request) (templ.Component, error) {
	order, err := orders.Find(ctx, p.DB, r.Caller, r.Param("id"))
	if err != nil {
		return nil, err
	}
	written, err := p.Adoptions.Template(ctx, r.Caller, order.ID)
	if fault.CodeOf(err) == fault.NotFound && len(order.Adopts) > 0 {
		err = nil
	}
	return writtenTemplatePage(order, written.Files), err
}
