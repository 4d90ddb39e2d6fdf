package creds

import (
	"cmp"
	"context"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
)

func (s *Service) checkPool(ctx context.Context, c *defs.Checker, account *Account) {
	if account.AgentPool == "" {
		return
	}
	s.agents.Pools.Use(ctx, c, "agent_pool", account.AgentPool)
	if account.WorkerIdentity {
		c.Add("worker_identity",
			"an account with an agent_pool runs on no worker: give it a credential or a workload_identity")
	}
}

// Relay makes calls from the account's network. It is nil for an account with no pool.
func (s *Service) Relay(account *Account) outbound.Relay { return s.agents.Relay(account.AgentPool) }

// CheckOnePlace is an error if a further account needs another pool than the order's own, since a run is in one place.
func (a Access) CheckOnePlace() error {
	for _, configuration := range defs.Keys(a.Further) {
		if other := a.Further[configuration].Account; other.AgentPool != "" && other.AgentPool != a.Account.AgentPool {
			return fault.New(fault.Invalid, "%s is in the account %s, whose runs go to the agent pool %s, "+
				"and those of the stack's own account %s go to %s", configuration, other.Name, other.AgentPool,
				a.Account.Name, cmp.Or(a.Account.AgentPool, "a worker"))
		}
	}
	return nil
}
