package cloudformation

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// history is the events of one operation, in its stack and in those that the stack nests. A resumed run reads them all
// again, since its outcome may lie in any of them, and passes on only those after its position.
type history struct {
	client    *client
	operation *operation
	// feeds starts with that of the stack itself.
	feeds []*feed
	// events are in the order in which they were read. Those before told have been through the narrator.
	events []event
	told   int
	narrator
	// position counts the events that have been passed on, by feed.
	position map[string]int
}

// feed is the events of one stack.
type feed struct {
	stackID, prefix string
	newest          string
	count           int
	// idle is set for a nested stack while its parent is not working on it.
	idle bool
}

// event is one of AWS's, with its place.
type event struct {
	address, resourceType, id string
	status                    types.ResourceStatus
	reason, token             string
	time                      time.Time
	// ofStack is set if it is about the stack itself. Its address is then the stack's name.
	ofStack bool
	feed    *feed
	// number counts from 1 in its feed.
	number int
}

func newHistory(c *client, o *operation, position string) *history {
	h := &history{client: c, operation: o, position: map[string]int{}}
	_ = json.Unmarshal([]byte(position), &h.position) // with no position, nothing has been passed on
	return h
}

// name keeps a position short. A stack's id ends with a UUID.
func (f *feed) name() string { return digest(f.stackID)[:6] }

// refresh reads what is new. It leaves out the nested stacks that are idle, unless all is set.
func (h *history) refresh(ctx context.Context, stackID string, all bool) error {
	if h.feeds == nil {
		h.feeds = []*feed{{stackID: stackID, newest: h.operation.AfterEvent}}
	}
	touched := map[*feed]bool{}
	for i := 0; i < len(h.feeds); i++ { // it grows on the way
		f := h.feeds[i]
		if f.idle && !all && !touched[f] {
			continue
		}
		found, err := h.client.eventsBackTo(ctx, f.stackID, func(e types.StackEvent) bool {
			return aws.ToString(e.EventId) == f.newest || i > 0 && aws.ToTime(e.Timestamp).Before(h.events[0].time)
		})
		if err != nil && !isMissing(err) {
			return err
		}
		for _, raw := range found {
			if nested := h.add(f, raw); nested != nil {
				touched[nested] = true
			}
		}
	}
	return nil
}

// add gives the feed of the nested stack that the event is about, if it is about one.
func (h *history) add(f *feed, raw types.StackEvent) *feed {
	f.newest = aws.ToString(raw.EventId)
	f.count++
	e := event{
		address: f.prefix + aws.ToString(raw.LogicalResourceId), resourceType: aws.ToString(raw.ResourceType),
		id: aws.ToString(raw.PhysicalResourceId), status: raw.ResourceStatus, time: aws.ToTime(raw.Timestamp),
		reason: aws.ToString(raw.ResourceStatusReason), token: aws.ToString(raw.ClientRequestToken),
		feed: f, number: f.count,
	}
	e.ofStack = e.id != "" && e.id == aws.ToString(raw.StackId)
	if raw.HookStatus == types.HookStatusHookCompleteFailed && e.reason == "" {
		e.reason = aws.ToString(raw.HookType) + ": " + aws.ToString(raw.HookStatusReason)
	}
	// The parent has events of its own for a nested stack as a whole.
	if !e.ofStack || f.prefix == "" {
		h.events = append(h.events, e)
	}
	if e.ofStack || !isStack(e.resourceType) || e.id == "" {
		return nil
	}
	i := slices.IndexFunc(h.feeds, func(other *feed) bool { return other.stackID == e.id })
	if i < 0 {
		i, h.feeds = len(h.feeds), append(h.feeds, &feed{stackID: e.id, prefix: e.address + "/"})
	}
	h.feeds[i].idle = !strings.HasSuffix(string(e.status), "_IN_PROGRESS")
	return h.feeds[i]
}

func (h *history) isEmpty() bool { return len(h.events) == 0 }

// isOwn reports whether the events are those of this operation, and not of one that somebody else began instead.
func (h *history) isOwn() bool {
	return !h.isEmpty() && (h.events[0].token == "" || h.events[0].token == h.operation.Token)
}

func (h *history) stackStatuses() []types.StackStatus {
	var statuses []types.StackStatus
	for _, e := range h.events {
		if e.ofStack {
			statuses = append(statuses, types.StackStatus(e.status))
		}
	}
	return statuses
}

func (h *history) endsWithDeletion() bool {
	return slices.Contains(h.stackStatuses(), types.StackStatusDeleteComplete)
}

// outcome gives the status in which the operation ended, if another has begun since. It is empty otherwise, and the
// stack's own status tells.
func (h *history) outcome() types.StackStatus {
	statuses := h.stackStatuses()
	for i := 1; i < len(statuses); i++ {
		if strings.HasSuffix(string(statuses[i-1]), "_COMPLETE") &&
			(statuses[i] == types.StackStatusUpdateInProgress || statuses[i] == types.StackStatusDeleteInProgress) {
			return statuses[i-1]
		}
	}
	return ""
}

// deletions gives the last event of each resource that AWS set out to delete.
func (h *history) deletions() map[resourceKey]event {
	last := map[resourceKey]event{}
	for _, e := range h.events {
		if !e.ofStack && strings.HasPrefix(string(e.status), "DELETE_") {
			last[resourceKey{e.address, e.id}] = e
		}
	}
	return last
}

func inOrderOfTime(events []event) []event {
	sorted := slices.Clone(events)
	slices.SortStableFunc(sorted, func(a, b event) int { return a.time.Compare(b.time) })
	return sorted
}

// causes gives the reason of the first resource that failed, and of the first that then failed to roll back. It passes
// over those that were only cancelled for another's sake, and over a nested stack that only repeats its resource's.
func (h *history) causes() string {
	var failed []event
	var rollback time.Time
	for _, e := range inOrderOfTime(h.events) {
		if e.ofStack && strings.HasSuffix(string(e.status), "ROLLBACK_IN_PROGRESS") && rollback.IsZero() {
			rollback = e.time
		}
		if !e.ofStack && strings.HasSuffix(string(e.status), "_FAILED") && !cancelled.MatchString(e.reason) {
			failed = append(failed, e)
		}
	}
	var sentences []string
	var first event
	for _, e := range failed {
		switch {
		case slices.ContainsFunc(failed, func(other event) bool { return isWithin(other.address, e.address) }):
		case sentences == nil:
			first, sentences = e, []string{e.address + " (" + e.resourceType + ") failed: " + e.reason}
		case len(sentences) == 1 && !rollback.IsZero() && !first.time.After(rollback) && e.time.After(rollback):
			sentences = append(sentences, "Then "+e.address+" failed to roll back: "+e.reason)
		}
	}
	if sentences == nil {
		return h.stackReason()
	}
	sentences[0] = strings.TrimSuffix(sentences[0], ".")
	return strings.Join(sentences, ". ")
}

var cancelled = regexp.MustCompile(`(?i)^resource (creation|update) cancell?ed`)

// stackReason gives why the stack as a whole failed or rolled back, as it does when a macro or an output fails.
func (h *history) stackReason() string {
	for _, e := range h.events {
		if status := string(e.status); e.ofStack && e.reason != "" && e.reason != "User Initiated" &&
			(strings.Contains(status, "ROLLBACK") || strings.HasSuffix(status, "_FAILED")) {
			return e.reason
		}
	}
	return ""
}
