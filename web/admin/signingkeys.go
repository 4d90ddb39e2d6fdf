package admin

import (
	"context"
	"errors"

	"github.com/a-h/templ"

	"cmpd/internal/issuer"
	"cmpd/web/ui"
)

func (p pages) signingKeys(ctx context.Context, r *ui.Request) (templ.Component, error) {
	keys, err := p.Issuer.Keys(ctx, r.Caller)
	if err != nil {
		return nil, err
	}
	url, err := issuer.URL(ctx, p.DB)
	if err != nil && !errors.Is(err, issuer.ErrNoURL) {
		return nil, err
	}
	return signingKeysPage(url, keys.Items), nil
}
