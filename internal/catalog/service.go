package catalog

import (
	"context"
	"maps"
	"slices"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// ServiceOf names the organization of HCP Terraform or Terraform Enterprise that runs an item's new stacks. It is empty
// if none does.
func (s *Service) ServiceOf(ctx context.Context, db postgres.DB, item *Item) (string, error) {
	provider, err := s.templates.Providers.Get(ctx, db, item.ConfigProvider)
	if err != nil {
		return "", err
	}
	return provider.Service(), nil
}

// checkService reports what keeps an item from running in its service.
func (s *Service) checkService(problems *fault.Problems, item *Item, access creds.Access) error {
	engine, err := s.drivers.For(item.Engine)
	if err != nil {
		return err
	}
	const where = "the config provider %s is of the type enterprise: %s"
	if delegator, ok := engine.(driver.Delegator); !ok {
		problems.Add("item", where, item.ConfigProvider, "the service runs no template of "+item.Engine)
	} else if err := delegator.CheckService(item.Settings()); err != nil {
		problems.Add("item", where, item.ConfigProvider, err)
	}
	for _, used := range append(slices.Collect(maps.Values(access.Further)), access) {
		if account := used.Account; account != nil && account.WorkloadIdentity != nil {
			problems.Add("account", where, item.ConfigProvider,
				"the service can't be given the tokens of the workload_identity of "+account.Name)
		}
	}
	return nil
}
