package deploy

import (
	"fmt"
	"slices"

	"cmpd/internal/agents"
	"cmpd/internal/capi"
	"cmpd/internal/driver"
)

// placeOf says where a step's engine runs. Its error is a Suspension if that takes another worker.
func placeOf(given parameters, intent capi.Intent) (driver.Place, error) {
	place := driver.Place{Pool: intent.Pool}
	switch {
	case given.node == "":
		return place, nil
	case agents.PoolOf(given.node) != "":
		return place, fmt.Errorf("parameter NodeAddress: %s names a pool, which only an account's agent_pool can",
			given.node)
	case intent.Pool != "":
		return place, fmt.Errorf("the account's runs go to the agent pool %s, and the step names the node %s: "+
			"take the url out of the config provider, or the agent_pool out of the account", intent.Pool, given.node)
	case !slices.Contains(intent.Nodes, given.node):
		return place, capi.Suspension{Cause: capi.NeedsNode, Node: given.node}
	}
	return place, nil
}
