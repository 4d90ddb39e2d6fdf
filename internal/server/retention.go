package server

import (
	"cmp"
	"context"
	"time"

	"cmpd/internal/orders/retention"
)

// Retention is how long things are kept that nothing needs. 0 is for ever.
type Retention struct{ Logs, Plans, Caches time.Duration }

// keepUnpublished is the longest that code is kept after its last plan. Nothing can run it again.
const keepUnpublished = time.Hour

func (s *Server) startPruning(orders *retention.Service, machine *machine) {
	keep := s.settings.Retention
	s.prune("logs", keep.Logs, orders.PruneLogs)
	s.prune("plans", keep.Plans, orders.PrunePlans)
	s.prune("unpublished code", min(cmp.Or(keep.Plans, keepUnpublished), keepUnpublished), orders.PruneCode)
	s.prune("caches", keep.Caches, func(ctx context.Context, age time.Duration) (int, error) {
		return machine.terraform.Prune(ctx, age, orders.InUse)
	})
}

func (s *Server) prune(what string, age time.Duration, remove func(context.Context, time.Duration) (int, error)) {
	if age == 0 {
		return
	}
	s.backgroundAfterResume(s.every(min(age/4, 15*time.Minute), "removing old "+what, func(ctx context.Context) error {
		count, err := remove(ctx, age)
		if count > 0 {
			s.log.Info("removed old "+what, "count", count)
		}
		return err
	}))
}
