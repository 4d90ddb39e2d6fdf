package impact

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// addTakers adds the stacks that take an output which stands for something lost. One that has an affected CI is left
// out, since that CI says more.
func (w *walk) addTakers(ctx context.Context, losses []loss, changes []driver.Attribute) error {
	if len(w.stack.Outputs) == 0 || w.Truncated {
		return nil
	}
	takers, err := selectTakers(ctx, w.db, w.stack.ID)
	if err != nil {
		return err
	}
	listed, addresses := map[string]bool{}, map[string]string{}
	for _, affected := range w.Items {
		listed[affected.StackID] = true
	}
	for _, t := range takers {
		if _, known := addresses[t.Output]; !known {
			addresses[t.Output] = lostWith(t.Output, w.stack.Outputs[t.Output], losses, changes)
		}
		if address := addresses[t.Output]; address != "" && !listed[t.StackID] {
			listed[t.StackID] = w.add(Affected{
				Address: address, Stack: t.Stack, StackID: t.StackID, Owner: t.Owner, Group: t.Group,
				Depth: 1, Via: Output, Detail: t.Output,
			})
		}
	}
	return nil
}

// lostWith gives the address of the resource that an output's value stands for; empty if it stands for none that goes.
func lostWith(output string, value any, losses []loss, changes []driver.Attribute) string {
	ids := cmdb.IDsIn(value)
	for _, lost := range losses {
		if slices.ContainsFunc(lost.names, func(name string) bool { return slices.Contains(ids, name) }) {
			return lost.address
		}
	}
	// Any other value, such as an IP address, counts only if the plan changes it. A subnet that goes has the id of its
	// network too, which stays.
	address := ""
	for _, change := range changes {
		if !driver.IsWithin(change.Path, driver.JoinPath("", output)) || change.Before == nil {
			continue
		}
		for _, lost := range losses {
			if holdsValueOf(jsonval.Text(change.Before), lost.before) {
				return lost.address
			}
		}
		if change.After == nil || change.After == driver.KnownAfterApply || change.Before == seal.Mask {
			address = "output." + output
		}
	}
	return address
}

// holdsValueOf reports whether a text is one of a resource's own, or has one in it that is too long to be chance.
func holdsValueOf(text string, resource any) (holds bool) {
	const telling = 7
	jsonval.Walk(resource, func(leaf any) {
		if own, _ := leaf.(string); own != "" && own != seal.Mask {
			holds = holds || text == own || len(own) >= telling && strings.Contains(text, own)
		}
	})
	return holds
}
