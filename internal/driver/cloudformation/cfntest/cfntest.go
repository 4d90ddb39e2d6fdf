// Package cfntest is a stand-in for CloudFormation, for tests. It follows AWS's API reference where moto does not: its
// operations take time, fail and roll back, and it pages, throttles, checks tokens and capabilities, and detects drift.
// Its resources are only entries in a table.
package cfntest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Account and Region are where everything is.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// pageSize is small, so that every list has several pages.
const pageSize = 3

// AWS serves CloudFormation, S3's uploads and STS's identity at one URL.
type AWS struct {
	URL string

	mu      sync.Mutex
	changed *sync.Cond
	closed  bool
	serial  int
	clock   time.Time

	stacks     []*stack
	changeSets map[string]*changeSet
	// objects are by BUCKET/KEY, and existing holds the logical id of each resource by its physical one.
	objects  map[string][]byte
	existing map[string]string
	calls    []url.Values

	held, reached map[string]bool
	failures      map[string]string
	drift         map[string]map[string]any
	refusals      map[string][]refusal
	lostAnswers   map[string]bool
}

// Start serves until the test ends.
func Start(t testing.TB) *AWS {
	a := &AWS{
		clock: time.Now().UTC(), changeSets: map[string]*changeSet{}, objects: map[string][]byte{},
		existing: map[string]string{}, held: map[string]bool{}, reached: map[string]bool{},
		failures: map[string]string{},
		drift:    map[string]map[string]any{}, refusals: map[string][]refusal{}, lostAnswers: map[string]bool{},
	}
	a.changed = sync.NewCond(&a.mu)
	server := httptest.NewServer(a)
	a.URL = server.URL
	t.Cleanup(func() {
		a.change(func() { a.closed = true })
		server.Close()
	})
	return a
}

// Env gives the environment of an account that uses the stand-in.
func (a *AWS) Env() map[string]any {
	return map[string]any{
		"AWS_ACCESS_KEY_ID": "TESTKEY", "AWS_SECRET_ACCESS_KEY": "test-secret-key", "AWS_REGION": Region,
		"AWS_ENDPOINT_URL": a.URL,
	}
}

func (a *AWS) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
	a.changed.Broadcast()
}

// Hold keeps each operation in the middle of its change to the resource with a logical id, until Release.
func (a *AWS) Hold(logicalID string) { a.change(func() { a.held[logicalID] = true }) }

// Release lets the operations go on.
func (a *AWS) Release(logicalID string) {
	a.change(func() { a.held[logicalID], a.reached[logicalID] = false, false })
}

// IsHolding reports whether an operation has come to a resource that is held.
func (a *AWS) IsHolding(logicalID string) (holding bool) {
	a.change(func() { holding = a.reached[logicalID] })
	return holding
}

// Execution stands for a logical id in Hold. It holds an executed change set before the stack's status changes.
const Execution = "(execution)"

// Verb is what is done to a resource.
type Verb string

// The verbs.
const (
	Create   Verb = "create"
	Update   Verb = "update"
	Delete   Verb = "delete"
	RollBack Verb = "roll back"
)

// Fail makes that fail for the resource with a logical id, from now on. An empty reason mends it.
func (a *AWS) Fail(verb Verb, logicalID, reason string) {
	a.change(func() { a.failures[string(verb)+logicalID] = reason })
}

// Drift changes properties of a resource behind CloudFormation's back. With nil, it deletes the resource.
func (a *AWS) Drift(logicalID string, properties map[string]any) {
	a.change(func() { a.drift[logicalID] = properties })
}

// Refuse answers the next calls of an action with an error, such as Throttling.
func (a *AWS) Refuse(action, code string, times int) {
	a.change(func() { a.refusals[action] = slices.Repeat([]refusal{{code, "refused by the test"}}, times) })
}

// LoseAnswer carries out the next call of an action, and then drops its connection.
func (a *AWS) LoseAnswer(action string) { a.change(func() { a.lostAnswers[action] = true }) }

// ShiftClock moves the time that it gives to what happens from now on.
func (a *AWS) ShiftClock(by time.Duration) { a.change(func() { a.clock = a.clock.Add(by) }) }

// Calls gives the arguments of each call of an action.
func (a *AWS) Calls(action string) (calls []url.Values) {
	a.change(func() {
		isOther := func(call url.Values) bool { return call.Get("Action") != action }
		calls = slices.DeleteFunc(slices.Clone(a.calls), isOther)
	})
	return calls
}

// Stacks gives the status of each stack that is neither deleted nor nested, by its name.
func (a *AWS) Stacks() map[string]string {
	statuses := map[string]string{}
	a.change(func() {
		for _, s := range a.stacks {
			if s.status != "DELETE_COMPLETE" && s.parent == nil {
				statuses[s.name] = s.status
			}
		}
	})
	return statuses
}

// Existing lists the logical id of each resource that exists, in a stack or not, in order.
func (a *AWS) Existing() (logicalIDs []string) {
	a.change(func() { logicalIDs = slices.Sorted(maps.Values(a.existing)) })
	return logicalIDs
}

// ChangeSets counts those that can be executed or have failed.
func (a *AWS) ChangeSets() (count int) {
	a.change(func() {
		for _, set := range a.changeSets {
			if !set.isNested && !set.executed {
				count++
			}
		}
	})
	return count
}

// Objects gives what has been uploaded, by BUCKET/KEY.
func (a *AWS) Objects() (objects map[string][]byte) {
	a.change(func() { objects = maps.Clone(a.objects) })
	return objects
}

// Do makes a call as somebody other than cmpd would, and waits for its operation to end or be held.
func (a *AWS) Do(t testing.TB, action string, arguments url.Values) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := a.answer(action, arguments); err != nil {
		t.Fatalf("%s: %s", action, err)
	}
	isBusy := func(s *stack) bool { return s.busy }
	for slices.ContainsFunc(a.stacks, isBusy) && !slices.Contains(slices.Collect(maps.Values(a.reached)), true) {
		a.changed.Wait()
	}
}

type refusal struct{ code, message string }

func (r refusal) Error() string { return r.code + ": " + r.message }

func invalid(format string, args ...any) error {
	return refusal{"ValidationError", fmt.Sprintf(format, args...)}
}

func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Method == http.MethodPut {
		a.objects[strings.TrimPrefix(r.URL.Path, "/")] = body
		return
	}
	arguments, _ := url.ParseQuery(string(body)) // what can't be read has no action
	action := arguments.Get("Action")
	a.calls = append(a.calls, arguments)
	result, err := a.answer(action, arguments)
	if a.lostAnswers[action] {
		delete(a.lostAnswers, action)
		panic(http.ErrAbortHandler)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		w.WriteHeader(http.StatusBadRequest)
		writeXML(w, "ErrorResponse", object{"Error": object{"Code": refused.code, "Message": refused.message}})
		return
	}
	writeXML(w, action+"Response", object{action + "Result": result})
}

// object is a part of an answer. A list in it is written as members, and an empty text is left out.
type object = map[string]any

func writeXML(w io.Writer, name string, value any) {
	if value == nil || value == "" && name != "ParameterValue" {
		return
	}
	fmt.Fprintf(w, "<%s>", name)
	switch v := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			writeXML(w, key, v[key])
		}
	case []object:
		for _, item := range v {
			writeXML(w, "member", item)
		}
	case time.Time:
		fmt.Fprint(w, v.Format("2006-01-02T15:04:05.000Z"))
	default:
		_ = xml.EscapeText(w, fmt.Append(nil, v))
	}
	fmt.Fprintf(w, "</%s>", name)
}

// page gives the part of a list that a call asks for, under a name.
func page(arguments url.Values, name string, all []object) object {
	from, _ := strconv.Atoi(arguments.Get("NextToken"))
	to := min(from+pageSize, len(all))
	result := object{name: all[min(from, to):to]}
	if to < len(all) {
		result["NextToken"] = strconv.Itoa(to)
	}
	return result
}

func (a *AWS) next() int {
	a.serial++
	return a.serial
}

func (a *AWS) now() time.Time {
	a.clock = a.clock.Add(time.Millisecond)
	return a.clock
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
