package cmdb

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
)

// Environment is what the CI of one says. The two have the same id.
type Environment struct {
	ID, Name, Blueprint, Owner, Group string
	Ended                             bool
}

// KeepEnvironment makes, changes or retires the CI of an environment.
func (s *Service) KeepEnvironment(ctx context.Context, tx pgx.Tx, e Environment, actor string) error {
	schema, err := s.Schema(ctx, tx)
	if err != nil {
		return err
	}
	n, err := lockCI(ctx, tx, e.ID)
	if fault.CodeOf(err) == fault.NotFound {
		n, err = newNode(EnvironmentClass, e.Name, ""), nil
		n.ID = e.ID
	}
	if err != nil {
		return err
	}
	n.Attributes["blueprint"], n.Attributes["owner"], n.Attributes["group"] = e.Blueprint, e.Owner, e.Group
	if e.Ended && !n.Retired {
		n.retire()
	}
	_, err = (&changeSet{schema: schema, nodes: []*node{n}}).write(ctx, tx, cause{actor: actor})
	return err
}
