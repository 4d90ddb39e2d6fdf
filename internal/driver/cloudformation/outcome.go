package cloudformation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
)

// report passes on the new events of an operation that is under way and, if a resource has changed, a state.
func (r *run) report(ctx context.Context, current *types.Stack) error {
	events := r.history.unsent()
	if err := r.tell(ctx, events); err != nil {
		return err
	}
	if !slices.ContainsFunc(events, func(event driver.Event) bool { return event.Phase == driver.Finished }) {
		return nil
	}
	resolved, err := r.read(ctx, current, reading{secrets: r.secretsIn(current.StackStatus), known: r.seen})
	if err != nil {
		return nil //nolint:nilerr // the stack is changing under the reader, and the last state will have it all
	}
	r.takeResources(settled(resolved, r.seen))
	r.state.Secrets = append(r.state.Secrets, resolved.secrets()...)
	return r.save(ctx)
}

// secretsIn gives the NoEcho values that the stack has in a status. Only an update that is rolled back has the old
// ones.
func (r *run) secretsIn(status types.StackStatus) map[string]string {
	if r.Kind == creating || r.Kind == updating && !strings.HasPrefix(string(status), "UPDATE_ROLLBACK") {
		return r.Parameters
	}
	return r.state.Parameters
}

// takeResources makes those that AWS lists the stack's.
func (r *run) takeResources(listed []resource) {
	retained := slices.DeleteFunc(slices.Clone(r.state.Resources), func(one resource) bool { return !one.Retained })
	r.state.Resources = append(state{Resources: listed}.held(), retained...)
	isListed := keysOf(listed)
	r.seen = append(slices.DeleteFunc(r.seen, func(one resource) bool { return isListed[one.key()] }), listed...)
}

func keysOf(resources []resource) map[resourceKey]bool {
	keys := map[resourceKey]bool{}
	for _, r := range resources {
		keys[r.key()] = true
	}
	return keys
}

// conclude ends an operation that AWS has ended. The stack is nil if it is gone.
func (r *run) conclude(ctx context.Context, current *types.Stack) error {
	if err := r.patiently(ctx, func() error { return r.history.refresh(ctx, r.state.ID, true) }); err != nil {
		return err
	}
	status, reason := types.StackStatusDeleteComplete, ""
	if current != nil {
		status, reason = current.StackStatus, aws.ToString(current.StackStatusReason)
	}
	if cmp.Or(r.history.outcome(), status) == r.Kind.goal() && (current != nil || r.Kind == deleting) {
		return r.end(ctx, current, nil)
	}
	sentences := []string{fmt.Sprintf("The stack %s is %s.", r.state.Name, status)}
	if causes := cmp.Or(r.history.causes(), reason); causes != "" {
		sentences = slices.Insert(sentences, 0, strings.TrimSuffix(causes, ".")+".")
	}
	failure := errors.New(strings.TrimSpace(strings.Join(append(sentences, wayOn(status, r.state.Name)), " ")))
	if r.stopped {
		failure = fmt.Errorf("%w: the stack %s is %s", context.Cause(r.order), r.state.Name, status)
	}
	return r.end(ctx, current, failure)
}

// endUnchanged ends an operation that left AWS nothing to do.
func (r *run) endUnchanged(ctx context.Context) error {
	if r.Kind == deleting {
		return r.end(ctx, nil, nil)
	}
	r.log("The stack is up to date.")
	r.Before = nil
	var current *types.Stack
	err := r.patiently(ctx, func() (err error) {
		current, err = r.describe(ctx, r.state.ID)
		return err
	})
	if err != nil {
		return err
	}
	return r.end(ctx, current, nil)
}

// endUnstarted ends an operation that AWS refused.
func (r *run) endUnstarted(ctx context.Context, refusal error) error {
	if r.Kind == creating {
		r.disown()
	}
	return r.close(ctx, refusal)
}

// end stores what an operation has left, and gives its failure. The stack is nil if it is gone.
func (r *run) end(ctx context.Context, current *types.Stack, failure error) error {
	if current == nil {
		r.state.Exists, r.state.Outputs = false, nil
		r.takeResources(nil)
	} else if err := r.readLast(ctx, current, failure == nil); err != nil {
		return err
	}
	r.addRetained()
	events := r.history.unsent()
	if failure == nil && r.Kind != rollingBack {
		events = append(events, r.history.unmentioned(r.Before, r.state.Resources)...)
	}
	if err := r.tell(ctx, events); err != nil {
		return err
	}
	return r.close(ctx, failure)
}

func (r *run) readLast(ctx context.Context, current *types.Stack, succeeded bool) error {
	how := reading{secrets: r.secretsIn(current.StackStatus), known: r.seen, lookUp: true}
	if succeeded && !r.Prepares && r.history.outcome() == "" {
		how.parameters = r.Parameters
	}
	return r.patiently(ctx, func() error {
		resolved, err := r.read(ctx, current, how)
		if err != nil {
			return err
		}
		r.takeResources(settled(resolved, r.seen))
		r.copyFrom(resolved)
		return nil
	})
}

func (r *run) close(ctx context.Context, failure error) error {
	r.Ended, r.Before, r.Parameters = true, nil, nil
	if failure != nil {
		r.Failure = failure.Error()
	}
	// A run goes on after an operation that has cleared its way.
	if r.Prepares = r.Prepares && failure == nil; !r.Prepares {
		r.state.Runs++
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	return failure
}

// addRetained lists the resources that have left the stack and still exist. The events say so where there are any:
// a deletion was skipped, or it failed while an update was cleaned up. Without one, the resource's policy does.
func (r *run) addRetained() {
	inState, inUse := keysOf(r.state.Resources), map[string]resource{}
	for _, held := range r.state.held() {
		inUse[held.Address] = held
	}
	wasThere, deletions := keysOf(r.Before), r.history.deletions()
	candidates := slices.Clone(r.seen)
	for key, deletion := range deletions {
		candidates = append(candidates, resource{Address: key.address, ID: key.id, Type: deletion.resourceType})
	}
	// A nested stack comes before what it holds.
	slices.SortStableFunc(candidates, func(a, b resource) int { return strings.Compare(a.Address, b.Address) })
	var keptStacks []string
	for _, left := range candidates {
		if inState[left.key()] || left.ID == "" {
			continue
		}
		inState[left.key()] = true
		successor, replaced := inUse[left.Address]
		switch deletion, told := deletions[left.key()]; {
		case told && deletion.status == types.ResourceStatusDeleteFailed && r.state.Exists:
			r.warn("%s (%s) could not be deleted, and has left the stack", left.Address, left.ID)
			left.Retained = true
		case told:
			left.Retained = deletion.status == types.ResourceStatusDeleteSkipped
		case slices.ContainsFunc(keptStacks, func(kept string) bool { return isWithin(left.Address, kept) }):
			left.Retained = true
		case wasThere[left.key()] && replaced && r.Kind == updating:
			left.Retained = successor.KeptOnReplace
		case wasThere[left.key()]:
			left.Retained = left.KeptOnDelete
		}
		if !left.Retained {
			continue
		}
		if isStack(left.Type) {
			keptStacks = append(keptStacks, left.Address)
		}
		left.DependsOn, left.Unfinished = nil, false
		r.state.Resources = append(r.state.Resources, left)
	}
}
