package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cmpd/internal/agents"
	"cmpd/internal/capi"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/executor/ssh"
)

// placeOf says where a step's engine runs. Its error is a Suspension if that takes another worker.
func placeOf(ctx context.Context, given parameters, intent capi.Intent) (driver.Place, error) {
	place := driver.Place{Pool: intent.Pool}
	switch {
	case given.Organization != "" || intent.Service != "":
		return placeInService(given, intent)
	case given.node == "":
		return place, nil
	case agents.PoolOf(given.node) != "":
		return place, fmt.Errorf("parameter NodeAddress: %s names a pool, which only an account's agent_pool can",
			given.node)
	case intent.Pool != "":
		return place, fmt.Errorf("the account's runs go to the agent pool %s, and the step names the node %s: "+
			"take the url out of the config provider, or the agent_pool out of the account", intent.Pool, given.node)
	case slices.Contains(intent.Nodes, given.node):
		return place, nil
	case given.namesHost():
		// Workers may have the same text as the name of their node, and the credential is then the source's.
		if isServed, err := intent.IsServed(ctx, given.node); err != nil || !isServed {
			return driver.Place{Address: given.node, Credential: given.nodeCredential}, err
		}
	}
	return place, capi.Suspension{Cause: capi.NeedsNode, Node: given.node}
}

// namesHost reports whether the step has an SSH host's address, and a key for one.
func (p parameters) namesHost() bool {
	credential := p.nodeCredential
	return ssh.IsAddress(p.node) && credential[creds.TypeKey] == creds.SSHType && credential["private_key"] != ""
}

// placeInService holds a stack to where its state is, whatever its block and its config provider say today.
func placeInService(given parameters, intent capi.Intent) (driver.Place, error) {
	place := driver.Place{
		Pool: intent.Pool, Address: given.node, Organization: given.Organization, Credential: given.nodeCredential,
	}
	if place.Service() != intent.Service {
		return place, fmt.Errorf("the stack was ordered to run in %s, and the step would run it in %s. "+
			"If the config provider was wrong, order the stack anew. Otherwise, give the step the config provider's "+
			"NodeAddress and ConfigurationParameters",
			cmp.Or(intent.Service, "cmpd"), cmp.Or(place.Service(), "cmpd"))
	}
	return place, nil
}
