package creds

import (
	"context"

	"cmpd/internal/postgres"
	"cmpd/internal/seal"
)

// Open makes an access ready for one run of an order on the template, which Catalog.Template gives. The redactor
// learns its secrets. It is safe to repeat, and leaves the given access as it was.
func (s *Service) Open(_ context.Context, _ postgres.DB, access Access, _ Template, _ int64, redactor *seal.Redactor, _ func(string),
) (Access, error) {
	access.AddSecrets(redactor)
	return access, nil
}
