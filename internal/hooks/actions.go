package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

const maxAge = 5 * time.Minute

// Action is what a CI job asks for.
type Action string

// The actions.
const (
	Ensure   Action = "ensure"
	Preview  Action = "preview"
	Destroy  Action = "destroy"
	Discover Action = "discover"
	Status   Action = "status"
)

// Request is an action, with what it is about.
type Request struct {
	Action Action `json:"action" enum:"ensure,preview,destroy,discover,status"`
	catalog.Request
	Stack  string        `json:"stack,omitempty"`
	Group  string        `json:"group,omitempty" doc:"Of a new stack, as is the lease."`
	Lease  defs.Duration `json:"lease,omitempty"`
	Order  string        `json:"order,omitempty" doc:"For status: an order's id or number."`
	SentAt string        `json:"sent_at,omitempty" doc:"RFC 3339, or seconds since 1970. A request older than 5 minutes is refused."`

	Environment string `json:"environment,omitempty" doc:"In the place of a stack."`
	Blueprint   string `json:"blueprint,omitempty" doc:"In the place of an item. It may be left out where the webhook has one."`
}

const (
	orderFields       = "item stack account location group lease parameters providers template_version"
	environmentFields = "blueprint environment account location group lease parameters"
)

// actionFields gives what each action takes.
// Destroy and discover tolerate the rest of an order, so that a job can send one body with each.
var actionFields = map[Action]string{
	Ensure: orderFields, Preview: orderFields, Destroy: orderFields, Discover: orderFields, Status: "order stack",
}

// namesAction reports whether a body is a Request, whatever its headers say. No event has one of these as its action.
func namesAction(body []byte) bool {
	var request struct{ Action Action }
	return json.Unmarshal(body, &request) == nil && actionFields[request.Action] != ""
}

func (r Request) check() error {
	takes, known := actionFields[r.Action]
	if !known {
		return fault.At("action", "this must be one of: %s, %s, %s, %s, %s", Destroy, Discover, Ensure, Preview, Status)
	}
	if r.Environment != "" && r.Action == Status {
		takes = "environment"
	} else if r.Environment != "" && r.Action != Discover {
		takes = environmentFields
	}
	var problems fault.Problems
	given, _ := jsonval.Of(r).(map[string]any)
	for _, field := range defs.Keys(given) {
		if given[field] != "" && !slices.Contains(strings.Fields(takes+" action sent_at"), field) {
			problems.Add(field, "%s does not take this", r.Action)
		}
	}
	if r.Action == Status && r.Environment == "" && (r.Order == "") == (r.Stack == "") {
		problems.Add("order", "name either an order or a stack")
	} else if takes == orderFields && r.Action != Discover && r.Stack == "" {
		problems.Add("stack", "this is required")
	}
	sent, err := time.Parse(time.RFC3339, r.SentAt)
	if seconds, errNumber := strconv.ParseFloat(r.SentAt, 64); errNumber == nil {
		sent, err = time.Unix(int64(seconds), 0), nil
	}
	if r.SentAt != "" && err != nil {
		problems.Add("sent_at", "this must be a time such as 2026-03-01T08:00:00Z, or seconds since 1970")
	} else if r.SentAt != "" && time.Since(sent).Abs() > maxAge {
		problems.Add("sent_at", "this is more than 5 minutes from the server's time, %s",
			time.Now().UTC().Format(time.RFC3339))
	}
	return problems.Err("the request is not valid")
}

func (c call) takeRequest(ctx context.Context, d Delivery) (outcome Outcome, err error) {
	var request Request
	if err := d.Decode(&request); err != nil {
		return outcome, err
	} else if err := request.check(); err != nil {
		return outcome, err
	}
	if request.Item != "" && !c.caller.Reaches(request.Item) {
		return outcome, fault.New(fault.Forbidden, "the item %q is not among this webhook's: %s",
			jsonval.Shorten(request.Item, 200), strings.Join(c.hook.Items, ", "))
	}
	if request.Action == Status {
		return c.status(ctx, request, d.Wait)
	}
	if request.SentAt != "" {
		// No signature covers the key, so a replay may have any. The one that this body first came with counts.
		body := fmt.Sprintf("body/%x", c.Key.Digest(d.Body))
		if d.ID, err = firstKeyOf(ctx, c.Pool, c.hook.Name, body, cmp.Or(d.ID, body)); err != nil {
			return outcome, err
		}
	}
	request.SentAt = "" // a repeat under a key may have a new one
	outcome, err = c.once(ctx, d.ID, []byte(jsonval.Text(request)), func() (Outcome, error) {
		return c.act(ctx, d.ID, request)
	})
	if err == nil && outcome.Order != nil && d.Wait > 0 {
		outcome.Order, err = c.Orders.Order(ctx, c.caller, outcome.Order.ID, d.Wait)
	} else if err == nil && outcome.Environment != nil && d.Wait > 0 {
		outcome.Environment, err = c.environment(ctx, outcome.Environment.ID, d.Wait)
	}
	return outcome, err
}

func (c call) status(ctx context.Context, request Request, wait time.Duration) (outcome Outcome, err error) {
	switch {
	case request.Environment != "":
		outcome.Environment, err = c.environment(ctx, request.Environment, wait)
	case request.Order != "":
		outcome.Order, err = c.Orders.Order(ctx, c.caller, request.Order, wait)
	default:
		outcome.Stack, err = c.Stacks.Stack(ctx, c.caller, request.Stack)
	}
	return outcome, err
}

// submission keeps a webhook's keys apart from those of its user's other webhooks and tokens.
func (c call) submission(key string) orders.Submission {
	if key != "" {
		key = "webhook/" + c.hook.Name + "/" + key
	}
	return orders.Submission{Caller: c.caller, IdempotencyKey: key}
}

func (c call) act(ctx context.Context, key string, request Request) (Outcome, error) {
	switch {
	case request.Action == Discover:
		return c.discoverItems(ctx, request.Item)
	case request.Environment != "":
		return c.actOnEnvironment(ctx, key, request)
	case request.Action == Destroy:
		return c.destroy(ctx, key, request)
	}
	request.Item = c.hook.itemOr(request.Item)
	order, err := c.Orders.Ensure(ctx, c.submission(key), orders.CreateRequest{
		Request: request.Request, Stack: request.Stack, Group: request.Group,
		Lease: request.Lease, Preview: request.Action == Preview,
	})
	return Outcome{Order: order, Accepted: true}, err
}

// destroy does no harm to a stack that is gone, or on its way.
func (c call) destroy(ctx context.Context, key string, request Request) (Outcome, error) {
	gone := noAction("there is no live stack named %s", request.Stack)
	// A live stack that is out of reach must not be reported as gone. That its name is taken is no secret.
	if stack, err := c.Stacks.Stack(ctx, auth.Server, request.Stack); fault.CodeOf(err) == fault.NotFound ||
		err == nil && stack.EndedAt != nil {
		return gone, nil
	}
	stack, err := c.Stacks.Stack(ctx, c.caller, request.Stack)
	if err != nil {
		return gone, err
	}
	differs := func(given, actual string) bool { return given != "" && given != actual }
	if differs(request.Item, stack.Item) || differs(request.Account, stack.Account) ||
		differs(request.Location, stack.Location) {
		return gone, fault.New(fault.Conflict, "the stack %s is of the item %s, in %s and %s",
			stack.Name, stack.Item, stack.Account, stack.Location)
	}
	unfinished, err := c.unfinished(ctx, stack.ID)
	if err != nil {
		return gone, err
	}
	var order *orders.Order
	if i := slices.IndexFunc(unfinished, destroys); i >= 0 {
		order, err = c.Orders.Order(ctx, c.caller, unfinished[i].ID, 0)
	} else {
		order, err = c.Orders.Operate(ctx, c.submission(key), stack.ID,
			orders.OperateRequest{Operation: blocks.DeleteStack})
	}
	if fault.CodeOf(err) == fault.Conflict {
		if now, errNow := c.Stacks.Stack(ctx, c.caller, stack.ID); errNow == nil && now.EndedAt != nil {
			return gone, nil
		}
	}
	return Outcome{Order: order, Accepted: true}, err
}

func destroys(order *orders.Order) bool {
	return order.Operation == blocks.DeleteStack && !order.Preview
}

// unfinished gives those of a stack's recent orders that have not ended, newest first.
func (c call) unfinished(ctx context.Context, stack string) ([]*orders.Order, error) {
	query := orders.OrderQuery{Stack: stack, Speculative: "false"}
	list, err := c.Orders.Orders(ctx, c.caller, query, postgres.Page{Limit: 200})
	return slices.DeleteFunc(list.Items, func(order *orders.Order) bool { return order.FinishedAt != nil }), err
}

func (s *Service) source(
	ctx context.Context, db postgres.DB, itemName string,
) (*catalog.Item, *templates.ConfigProvider, error) {
	item, err := s.Catalog.Items.Get(ctx, db, itemName)
	if err != nil {
		return nil, nil, err
	}
	provider, err := s.Templates.Providers.Get(ctx, db, item.ConfigProvider)
	return item, provider, err
}

// providers gives the config providers of some items, by name.
func (c call) providers(ctx context.Context, items []string) (map[string]*templates.ConfigProvider, error) {
	providers := map[string]*templates.ConfigProvider{}
	for _, item := range items {
		_, provider, err := c.source(ctx, c.Pool, item)
		if err != nil {
			return nil, err
		}
		providers[provider.Name] = provider
	}
	return providers, nil
}

// discoverItems answers once it is done, so that the job's next order has the new version.
func (c call) discoverItems(ctx context.Context, only string) (Outcome, error) {
	items := c.hook.Items
	if only != "" {
		items = []string{only}
	}
	providers, err := c.providers(ctx, items)
	if err != nil {
		return Outcome{}, err
	}
	names := defs.Keys(providers)
	// One source that can't be read does not keep the others from being discovered.
	var firstFailure error
	said := []string{"discovered " + strings.Join(names, ", ")}
	for _, name := range names {
		if err := c.discover(ctx, name); firstFailure == nil {
			firstFailure = err
		}
		warnings, err := c.Templates.ItemsInTrouble(ctx, c.Pool, name, items...)
		if err != nil {
			return Outcome{}, err
		}
		for _, warning := range warnings {
			if !c.caller.Can(auth.ReadDefinitions) { // the cause may quote the template
				warning, _, _ = strings.Cut(warning, ", since ")
			}
			said = append(said, warning)
		}
	}
	return Outcome{Message: strings.Join(said, "\nWarning: "), Accepted: true}, firstFailure
}

// discover lends a user who may order a designer's role for this one call: it changes no definition, and the item's
// place in the webhook is the grant.
func (c call) discover(ctx context.Context, provider string) error {
	if err := c.caller.Require(auth.PlaceOrders); err != nil {
		return err
	}
	designer := c.caller
	designer.Roles = []string{auth.Designer}
	target := c.Templates.Providers.Ref(provider).String()
	if err := audit.Record(ctx, c.Pool, c.caller, "discover", target); err != nil {
		return err
	}
	return c.Templates.Discover(ctx, designer, provider)
}
