package cmdb

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// SetState gives a CI the state, such as on or off, that an order has just brought its resource into.
func (s *Service) SetState(ctx context.Context, tx pgx.Tx, id, state, orderID string) error {
	schema, err := s.Schema(ctx, tx)
	if err != nil {
		return err
	}
	n, err := lockCI(ctx, tx, id)
	if err != nil {
		return err
	}
	delete(n.sources, "state")
	n.put("state", state)
	_, err = (&changeSet{schema: schema, nodes: []*node{n}}).write(ctx, tx, cause{orderID: orderID})
	return err
}
