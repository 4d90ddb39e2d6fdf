package agents_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func TestTheSlotOfAWorkerThatHasDiedIsLentAgainOnceItsLoanHasEnded(t *testing.T) {
	t.Parallel()
	s := startWithAgent(t) // with one slot for plans
	key := Must(seal.ParseKey(s.Key()))
	service := agents.New(defs.NewStore(s.Pool(), key), agents.Settings{DB: s.Pool(), Key: key, Timeout: time.Minute})
	service.OnFree = func(context.Context, pgx.Tx, string, int) error { return nil }
	const holders = `SELECT coalesce(string_agg(order_id, ' '), '') FROM assignments`

	// To the database, a worker that never ends its work is one that has died.
	dead, next := postgres.NewID(), postgres.NewID()
	isWorking, stop, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- service.Borrow(t.Context(), "dc", dead, func() error { close(isWorking); <-stop; return nil })
	}()
	<-isWorking
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := service.Borrow(brief, "dc", next, func() error { return nil }); err == nil {
		t.Error("the slot was lent twice")
	}
	Equal(t, s.Column(holders), dead)

	s.SQL(`UPDATE assignments SET borrowed_until = borrowed_until - interval '61 seconds'`)
	// A pull request's plan gets the slot too, without waiting for another scan.
	tx := Must(s.Pool().Begin(t.Context()))
	Equal(t, Must(service.AssignSpeculative(t.Context(), tx, "dc", postgres.NewID())), "true")
	NoErrors(t, tx.Rollback(t.Context()))
	NoErrors(t, service.Borrow(t.Context(), "dc", next, func() error {
		close(stop)
		NoErrors(t, <-ended)
		Equal(t, s.Column(holders), next)
		return nil
	}))
	Equal(t, s.Column(holders), "")
}
