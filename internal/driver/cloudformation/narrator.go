package cloudformation

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// narrator turns AWS's events into cmpd's.
type narrator struct {
	// underWay has the action that each resource is in the middle of, and announced those that have been Planned.
	underWay  map[string]driver.Action
	announced map[string]bool
	// undoing is set once the stack rolls back. What happens then was not planned.
	undoing bool
}

// unsent gives the events that have not been passed on, by this worker or an earlier one.
func (h *history) unsent() []driver.Event {
	var unsent []driver.Event
	sent := maps.Clone(h.position) // the order of time need not be that of a feed
	for _, e := range inOrderOfTime(h.events[h.told:]) {
		if told := h.narrate(e); e.number > sent[e.feed.name()] {
			unsent = append(unsent, h.advance(told, e.feed.name(), e.number)...)
		}
	}
	h.told = len(h.events)
	return unsent
}

// advance moves the position, and puts it on the last of the events. An operation that only prepares is never resumed.
func (h *history) advance(events []driver.Event, feed string, count int) []driver.Event {
	h.position[feed] = max(h.position[feed], count)
	if len(events) > 0 && !h.operation.Prepares {
		events[len(events)-1].Position = jsonval.Text(h.position)
	}
	return events
}

func (n *narrator) narrate(e event) []driver.Event {
	if n.underWay == nil {
		n.underWay, n.announced = map[string]driver.Action{}, map[string]bool{}
	}
	line := driver.Event{Text: e.address + ": " + string(e.status)}
	if e.id != "" && !e.ofStack && !strings.HasSuffix(string(e.status), "_IN_PROGRESS") {
		line.Text += " [id=" + e.id + "]"
	}
	if e.reason != "" {
		line.Text += " (" + e.reason + ")"
	}
	if e.ofStack {
		n.undoing = n.undoing || strings.Contains(string(e.status), "ROLLBACK")
		return []driver.Event{line}
	}
	action, phase := n.classify(e)
	if action == "" {
		return []driver.Event{line}
	}
	var events []driver.Event
	if !n.announced[e.address] && !n.undoing {
		n.announced[e.address] = true
		events = append(events, driver.Event{Phase: driver.Planned, Action: action, Address: e.address})
	}
	if phase == driver.Begun && n.underWay[e.address] != "" {
		n.underWay[e.address] = action
		return append(events, line)
	}
	line.Phase, line.Action, line.Address = phase, action, e.address
	if delete(n.underWay, e.address); phase == driver.Begun {
		n.underWay[e.address] = action
	} else if phase == driver.Finished {
		line.ID = e.id
	}
	return append(events, line)
}

// classify gives no action for a status that is no change of cmpd's, such as that of a hook.
func (n *narrator) classify(e event) (driver.Action, driver.Phase) {
	verb, stage, _ := strings.Cut(string(e.status), "_")
	action := map[string]driver.Action{
		"CREATE": driver.Create, "UPDATE": driver.Update, "DELETE": driver.Delete, "IMPORT": driver.Import,
	}[verb]
	// AWS tells of a replacement only in the reason of an update.
	if action == driver.Update &&
		(n.underWay[e.address] == driver.Replace || strings.Contains(e.reason, "creation of a new physical resource")) {
		action = driver.Replace
	}
	switch {
	case e.status == types.ResourceStatusDeleteSkipped:
		return driver.Forget, driver.Finished
	case stage == "IN_PROGRESS":
		return action, driver.Begun
	case stage == "COMPLETE":
		return action, driver.Finished
	case stage == "FAILED":
		return action, driver.Failed
	}
	return "", ""
}

// unmentioned gives events for what a successful operation has changed without an event of its own, such as the
// resources of a nested stack that was retained whole.
func (h *history) unmentioned(before, after []resource) []driver.Event {
	const feed = "end"
	if h.position[feed] > 0 || before == nil && h.operation.Kind != creating {
		return nil
	}
	old, now, retained := map[string]resource{}, map[string]resource{}, map[string]bool{}
	for _, r := range before {
		old[r.Address] = r
	}
	for _, r := range after {
		if r.Retained {
			retained[r.Address] = true
		} else {
			now[r.Address] = r
		}
	}
	addresses := append(sortedKeys(old), sortedKeys(now)...)
	slices.Sort(addresses)
	var events []driver.Event
	for _, address := range slices.Compact(addresses) {
		was, existed := old[address]
		is, exists := now[address]
		var action driver.Action
		switch {
		case h.announced[address]:
			continue
		case !existed || exists && h.operation.Kind == creating:
			action = driver.Create
		case !exists && retained[address]:
			action, is = driver.Forget, was
		case !exists:
			action, is = driver.Delete, was
		case was.ID != is.ID:
			action = driver.Replace
		case was.Properties.differFrom(is.Properties):
			action = driver.Update
		default:
			continue
		}
		events = append(events, driver.Event{Phase: driver.Planned, Action: action, Address: address}, driver.Event{
			Text:  address + ": " + pastTense[action] + " [id=" + is.ID + "]",
			Phase: driver.Finished, Action: action, Address: address, ID: is.ID,
		})
	}
	return h.advance(events, feed, 1)
}

var pastTense = map[driver.Action]string{
	driver.Create: "created", driver.Update: "updated", driver.Replace: "replaced", driver.Delete: "deleted",
	driver.Forget: "retained",
}
