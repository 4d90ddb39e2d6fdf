// Package agents is the server's side of agents: their pools and tokens, the orders that they are given, and an
// executor whose runs happen on them. A worker and an agent meet only in the database, so either can be restarted, and
// an agent can talk to any server.
package agents

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/defs"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Pool is a set of agents in one network, any of which may take the runs of an account.
type Pool struct{ defs.Header }

// Settings are what a Service is made of.
type Settings struct {
	DB  *pgxpool.Pool
	Key *seal.Key
	Hub *postgres.Hub
	// Version is the server's. Agents of another get no runs.
	Version string
	// Timeout is how long a worker waits for an agent that has gone silent in the middle of a run.
	Timeout time.Duration
}

// Service keeps pools and their agents.
type Service struct {
	Settings
	Pools defs.Table[*Pool]
	// OnFree is told when a pool has gained free slots, so that orders which wait for it can start.
	OnFree func(ctx context.Context, tx pgx.Tx, pool string, slots int) error
}

// New registers the kind AgentPool.
func New(store *defs.Store, settings Settings) *Service {
	return &Service{Settings: settings, Pools: defs.Register(store, defs.Kind[*Pool]{
		Name: "AgentPool", Plural: "agent-pools", Deleted: forgetPool,
	})}
}

func forgetPool(ctx context.Context, db postgres.DB, pool string) error {
	if busy, err := selectPoolIsBusy(ctx, db, pool); err != nil {
		return fmt.Errorf("looking for the pool's runs: %w", err)
	} else if busy {
		return fault.New(fault.Conflict, "an agent of the pool %s has a run that it has not handed in", pool)
	}
	return fault.Wrap(deletePool(ctx, db, pool), "removing the pool's tokens and agents")
}

// nodePrefix starts the node of the orders that wait for a pool.
const nodePrefix = "pool:"

// NodeOf gives the node of a pool's orders. That of no pool is empty.
func NodeOf(pool string) string {
	if pool == "" {
		return ""
	}
	return nodePrefix + pool
}

// PoolOf gives the pool of an order's node; empty for a node that workers serve.
func PoolOf(node string) string {
	if pool, ok := strings.CutPrefix(node, nodePrefix); ok {
		return pool
	}
	return ""
}

// PoolToken is what is known of a pool's token. The token itself is not kept.
type PoolToken struct {
	ID        string    `json:"id"`
	Pool      string    `json:"pool"`
	Name      string    `json:"name"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	Agents    int       `json:"agents" doc:"How many are connected with it."`
}

func (t PoolToken) describe() string {
	return fmt.Sprintf("AgentPool %s, token %s %q", t.Pool, t.ID, t.Name)
}

// NewToken is a token as it is shown, once.
type NewToken struct {
	Secret string `json:"token"`
	PoolToken
}

// TokenRequest asks for a pool's token.
type TokenRequest struct {
	Name string `json:"name,omitempty" doc:"What it is for."`
}

func hash(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// isPlainText reports whether a name or a version is fit to be stored and shown.
func isPlainText(text string) bool {
	return len(text) <= 200 && strings.ToValidUTF8(text, "") == text && !strings.ContainsFunc(text, unicode.IsControl)
}

// Issue makes a token with which agents join a pool. It lasts until it is revoked.
func (s *Service) Issue(ctx context.Context, caller auth.Caller, pool string, request TokenRequest) (NewToken, error) {
	if err := caller.Require(auth.Administer); err != nil {
		return NewToken{}, err
	}
	if !isPlainText(request.Name) {
		return NewToken{}, fault.At("name", "a token's name has up to 200 bytes, and no control character")
	}
	made := NewToken{Secret: "cmpd_agent_" + rand.Text(), PoolToken: PoolToken{
		ID: postgres.NewID(), Pool: pool, Name: strings.TrimSpace(request.Name), CreatedBy: caller.Name,
		CreatedAt: time.Now(),
	}}
	return made, pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		if err := defs.Hold(ctx, tx); err != nil {
			return err
		}
		if _, err := s.Pools.Get(ctx, tx, pool); err != nil {
			return err
		}
		if err := insertToken(ctx, tx, made.PoolToken, hash(made.Secret)); err != nil {
			return fmt.Errorf("storing the token: %w", err)
		}
		return audit.Record(ctx, tx, caller, "issue token", made.describe())
	})
}

// Tokens lists those of a pool, newest first.
func (s *Service) Tokens(
	ctx context.Context, caller auth.Caller, pool string, page postgres.Page,
) (list postgres.List[PoolToken], err error) {
	if err := caller.Require(auth.Administer); err != nil {
		return list, err
	}
	if _, err := s.Pools.Get(ctx, s.DB, pool); err != nil {
		return list, err
	}
	tokens, err := selectTokens(ctx, s.DB, pool, page)
	if err != nil {
		return list, err
	}
	return postgres.Cut(page, tokens, func(t PoolToken) string { return t.ID }), nil
}

// Revoke ends a token at once. Its agents stop their runs, and can hand those in with another token of the pool.
func (s *Service) Revoke(ctx context.Context, caller auth.Caller, pool, id string) error {
	if err := caller.Require(auth.Administer); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		token, err := deleteToken(ctx, tx, pool, id)
		if errors.Is(err, pgx.ErrNoRows) {
			return fault.New(fault.NotFound, "the pool %s has no token %q", pool, id)
		} else if err != nil {
			return fmt.Errorf("revoking the token: %w", err)
		}
		return audit.Record(ctx, tx, caller, "revoke token", token.describe())
	})
}

// Status is that of an agent.
type Status string

// The statuses. One that has stopped in good order, and has no run to hand in, is not listed at all.
const (
	Idle Status = "idle"
	Busy Status = "busy"
	Lost Status = "lost"
)

// Agent is a process that takes a pool's runs.
type Agent struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Pool     string    `json:"pool"`
	Status   Status    `json:"status" enum:"idle,busy,lost"`
	LastSeen time.Time `json:"last_seen" doc:"To within 15 seconds."`
	Version  string    `json:"version"`
	Address  string    `json:"address" doc:"Where its last request came from."`
	Slots    int       `json:"slots" doc:"How many orders it works for at once."`
	Running  int       `json:"running"`
}

// Agents lists those that are connected, and those that were lost in the last week or still have a run.
// Pool may be empty.
func (s *Service) Agents(
	ctx context.Context, caller auth.Caller, pool string, page postgres.Page,
) (list postgres.List[Agent], err error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return list, err
	}
	found, err := selectAgents(ctx, s.DB, pool, page)
	if err != nil {
		return list, err
	}
	return postgres.Cut(page, found, func(a Agent) string { return a.ID }), nil
}

// Prune forgets the agents that have been lost for a week, and the calls of workers that have died.
func (s *Service) Prune(ctx context.Context) error { return deleteStale(ctx, s.DB) }
