package admin

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/agents"
	"cmpd/internal/creds"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

// shownOfPool is how many agents, and how many tokens, the page lists for one pool.
const shownOfPool = 1000

// agentPool is a pool, with all that the page says of it. Only an admin has its tokens.
type agentPool struct {
	*agents.Pool
	accounts []string
	agents   postgres.List[agents.Agent]
	tokens   postgres.List[agents.PoolToken]
}

func (p agentPool) tokensPath(more ...string) string {
	return ui.Path(append([]string{"agent-pools", p.Name, "tokens"}, more...)...)
}

func (p pages) agents(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.Require(auth.SeeAll); err != nil {
		return nil, err
	}
	defined, err := p.Agents.Pools.List(ctx, p.DB)
	if err != nil {
		return nil, err
	}
	accounts, err := p.Creds.Accounts.List(ctx, p.DB)
	if err != nil {
		return nil, err
	}
	pools := make([]agentPool, len(defined))
	for i, pool := range defined {
		if pools[i], err = p.readPool(ctx, r.Caller, pool, accounts); err != nil {
			return nil, err
		}
	}
	waiting, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Waiting: true}, postgres.Page{Limit: 5})
	return agentsPage(pools, waiting, p.Gate.BaseURL(r.Request)), err
}

func (p pages) readPool(
	ctx context.Context, caller auth.Caller, defined *agents.Pool, accounts []*creds.Account,
) (pool agentPool, err error) {
	pool.Pool = defined
	for _, account := range accounts {
		if account.AgentPool == pool.Name {
			pool.accounts = append(pool.accounts, account.Name)
		}
	}
	page := postgres.Page{Limit: shownOfPool}
	if pool.agents, err = p.Agents.Agents(ctx, caller, pool.Name, page); err != nil || !caller.Can(auth.Administer) {
		return pool, err
	}
	pool.tokens, err = p.Agents.Tokens(ctx, caller, pool.Name, page)
	return pool, err
}
