package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// arrivalAction is what a migration does for one state.
type arrivalAction string

const (
	noAction     arrivalAction = "none"
	makeItemOnly arrivalAction = "make_item"
	importState  arrivalAction = "import"
	importAgain  arrivalAction = "reimport"
	// finishImport is for one that an earlier run has left waiting, or that failed after it had taken the state.
	finishImport arrivalAction = "finish"
)

// arrivalStatus is how one state stands.
type arrivalStatus string

const (
	// isReady is for a dry run.
	isReady        arrivalStatus = "ready"
	isClean        arrivalStatus = "clean"
	wouldChange    arrivalStatus = "would_change"
	hasFailed      arrivalStatus = "failed"
	awaitsApprover arrivalStatus = "awaiting_approval"
	isSkipped      arrivalStatus = "skipped"
)

// arrival is one state on its way in, and its row in the report.
type arrival struct {
	Stack     string        `json:"stack"`
	Item      string        `json:"item"`
	Folder    string        `json:"folder"`
	Workspace string        `json:"workspace"`
	State     string        `json:"state"`
	Resources int           `json:"resources"`
	Location  string        `json:"location"`
	Values    []string      `json:"values_from"`
	After     []string      `json:"after"`
	Action    arrivalAction `json:"action"`
	Status    arrivalStatus `json:"status"`
	Changes   string        `json:"changes"`
	Order     int64         `json:"order,omitempty"`
	Error     string        `json:"error"`
	Notes     []string      `json:"notes"`

	from *terraform.CheckoutState
	// existing is the stack that has taken the state over already, if any, and isUntouched is set if it has run nothing
	// since. Its first order is the import.
	existing    *stacks.Stack
	isUntouched bool
	firstOrder  orders.Order
	// newItem is nil if the server has one for it.
	newItem   *catalog.Item
	request   orders.ImportRequest
	producers []*arrival
	// done is closed once it has its last status.
	done chan struct{}
}

func (a *arrival) fail(err error) { a.Action, a.Status, a.Error = noAction, hasFailed, err.Error() }

func (a *arrival) note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

// plan decides what is done for each state, and gives them with producers before their consumers.
func (m *migration) plan(ctx context.Context, states []*terraform.CheckoutState) ([]*arrival, error) {
	arrivals := make([]*arrival, len(states))
	for i, state := range states {
		arrivals[i] = m.newArrival(state)
	}
	failTwins(arrivals)
	for _, a := range arrivals {
		if a.Action == importState {
			if err := m.recognize(ctx, a); err != nil {
				return nil, err
			}
		}
	}
	m.nameStacks(arrivals)
	arrivals = producersFirst(arrivals)
	for _, a := range arrivals {
		if a.isUntouched && a.Action == noAction && a.Status != hasFailed {
			m.relink(a)
		}
		if a.Action == importState || a.Action == importAgain || a.Action == makeItemOnly {
			m.prepare(a)
		}
	}
	return arrivals, nil
}

// relink is for a consumer that is in already. Its import has linked it to the stacks that its producers had then, so
// it has no link to one that came in later, or that comes in now.
func (m *migration) relink(a *arrival) {
	for _, producer := range a.producers {
		isLater := producer.Action == importState || producer.Action == importAgain ||
			producer.existing != nil && producer.existing.CreatedAt.After(a.existing.CreatedAt)
		if isLater && m.reimport {
			a.planReimport()
			return
		} else if isLater {
			a.note("it came in before %s, and is not linked to it yet: run this again with --reimport", producer.Stack)
		}
	}
}

// planReimport refuses a protected stack here already, so that a dry run tells, and its consumers are left alone.
func (a *arrival) planReimport() {
	if a.existing.Protected {
		a.fail(
			fmt.Errorf("it is protected, and a reimport abandons it. First run: cmpd amend %s --protected=false",
				a.Stack),
		)
		return
	}
	a.Action, a.Status = importAgain, isReady
}

func (m *migration) newArrival(state *terraform.CheckoutState) *arrival {
	a := &arrival{
		Folder: state.Root.Folder, Workspace: cmp.Or(state.Workspace, "default"), State: state.Address.Path,
		Values: append([]string{}, state.Values.From...), After: []string{}, Notes: append([]string{}, state.Notes...),
		Action: importState, Status: isReady, from: state, done: make(chan struct{}),
	}
	switch {
	case state.Err != nil:
		a.fail(state.Err)
	case state.Data == nil && m.options.Workspaces != nil:
		a.Action, a.Status = noAction, isSkipped
		a.note("it has no state in the workspaces that were named")
	case state.Data == nil:
		a.Action, a.Status = makeItemOnly, isSkipped
		a.note("%s has no state, so it gets an item and no stack", cmp.Or(state.Label, "it"))
	default:
		a.Resources = len(state.Snapshot.Held())
	}
	return a
}

// failTwins refuses root modules that have one state between them. Nothing tells which of them it belongs to.
func failTwins(arrivals []*arrival) {
	for _, a := range arrivals {
		for _, other := range arrivals {
			if a != other && a.from.Snapshot != nil && a.from.Address.Fits(other.from.Address) {
				a.fail(
					fmt.Errorf(
						"%s has the same state, %s: mend the backend's settings, or leave one out with --exclude",
						path.Join(other.Folder, other.from.Label), a.State),
				)
			}
		}
	}
}

// recognize looks for the stack that an earlier run has made of a state.
func (m *migration) recognize(ctx context.Context, a *arrival) error {
	for _, stack := range m.stacks {
		if stack.FormerBackend == nil || stack.EndedAt != nil && stack.Revision == 0 {
			continue
		}
		may, isSure := a.from.MayBeFrom(*stack.FormerBackend)
		if !may || !isSure && !slices.Contains(m.stackNames(a), stack.Name) {
			continue
		}
		history, err := listAs[stacks.Revision](ctx, m.client, route("stacks", stack.ID, "revisions"), url.Values{}, 0)
		if err != nil {
			return err
		}
		imported := stacks.Revision{Serial: a.from.Snapshot.Serial, Lineage: a.from.Snapshot.Lineage}
		if len(history) > 0 {
			imported = history[len(history)-1]
		}
		// A path on a disk says little, and another repository may have a folder of the same name.
		if item := m.findItem(a); !isSure && imported.Lineage != a.from.Snapshot.Lineage &&
			(item == nil || item.Name != stack.Item) {
			continue
		}
		a.isUntouched = !slices.ContainsFunc(history,
			func(r stacks.Revision) bool { return r.Operation != imported.Operation })
		if stack.EndedAt != nil {
			a.recognizeEnded(stack, imported)
			return nil
		}
		return m.recognizeLive(ctx, a, stack, imported)
	}
	return nil
}

func (a *arrival) hasMovedOn(imported stacks.Revision) bool {
	return imported.Serial != a.from.Snapshot.Serial || imported.Lineage != a.from.Snapshot.Lineage
}

// recognizeEnded keeps a state from coming in again that cmpd has since made stale.
func (a *arrival) recognizeEnded(stack *stacks.Stack, imported stacks.Revision) {
	if !a.isUntouched && !a.hasMovedOn(imported) {
		a.Stack, a.Item, a.Action, a.Status = stack.Name, stack.Item, noAction, isSkipped
		a.note("cmpd has changed this stack, which is %s, and the old backend has only the state from before",
			stack.Status)
	}
	a.isUntouched = false
}

func (m *migration) recognizeLive(
	ctx context.Context, a *arrival, stack *stacks.Stack, imported stacks.Revision,
) error {
	a.existing, a.Stack, a.Item, a.Location, a.Action = stack, stack.Name, stack.Item, stack.Location, noAction
	imports, err := listAs[orders.Order](ctx, m.client, "/orders",
		url.Values{"stack": {stack.ID}, "operation": {"ImportStack"}}, 1)
	if err == nil && len(imports) > 0 {
		err = m.get(ctx, route("orders", imports[0].ID), &a.firstOrder)
	}
	switch {
	case err != nil:
		return err
	case a.hasMovedOn(imported):
		m.decideMovedOn(a, imported)
	case !a.isUntouched || len(imports) == 0:
		a.Status, a.isUntouched = isClean, false
		a.note("it came in earlier, and has been run by cmpd since: see cmpd get stack %s", stack.Name)
	case a.firstOrder.Status != orders.Succeeded:
		a.Action = finishImport
	default:
		a.takeResult(a.firstOrder)
		if m.reimport && a.Status == wouldChange {
			a.planReimport()
		}
	}
	return nil
}

func (m *migration) decideMovedOn(a *arrival, imported stacks.Revision) {
	movedOn := fmt.Sprintf("its state in the old backend has moved on since the import, from serial %d to %d",
		imported.Serial, a.from.Snapshot.Serial)
	switch {
	case imported.Lineage != a.from.Snapshot.Lineage:
		a.fail(errors.New("the old backend has another state than the one that was imported, with another lineage"))
	case !a.isUntouched:
		a.fail(errors.New(movedOn + ", and cmpd has changed the stack too. Stop what still applies it, " +
			"and see what cmpd lacks with: cmpd update " + a.Stack + " --preview"))
	case m.reimport:
		a.planReimport()
	default:
		a.fail(errors.New(movedOn + ". Stop what still applies it, and run this again with --reimport"))
	}
}

// producersFirst sorts arrivals so, and gives each its producers. Of a cycle, it leaves out the link that closes it.
func producersFirst(arrivals []*arrival) (sorted []*arrival) {
	var open []*arrival
	var visit func(a *arrival)
	visit = func(a *arrival) {
		if slices.Contains(sorted, a) {
			return
		}
		open = append(open, a)
		for _, other := range arrivals {
			if other == a || !slices.ContainsFunc(a.from.Reads, other.from.Address.Fits) {
				continue
			}
			if start := slices.Index(open, other); start >= 0 {
				noteCycle(open[start:])
				continue
			}
			visit(other)
			a.producers, a.After = append(a.producers, other), append(a.After, cmp.Or(other.Stack, other.Folder))
		}
		open, sorted = open[:len(open)-1], append(sorted, a)
	}
	for _, a := range arrivals {
		visit(a)
	}
	return sorted
}

func noteCycle(members []*arrival) {
	var names []string
	for _, a := range append(slices.Clip(members), members[0]) {
		names = append(names, cmp.Or(a.Stack, a.Folder))
	}
	for _, a := range members {
		a.note("it is in a cycle, in which each reads the next: %s. So %s is planned on the old state of %s",
			strings.Join(names, ", "), names[len(names)-2], names[0])
	}
}

// prepare works out the item and the import.
func (m *migration) prepare(a *arrival) {
	root := a.from.Root
	item := m.findItem(a)
	if item == nil {
		item = &catalog.Item{
			Header:         defs.Header{Kind: "CatalogItem", Name: m.freeItemName(a)},
			ConfigProvider: m.source.name, Template: root.Path, Engine: root.Engine, Workspace: a.from.Workspace,
		}
		if m.request.Group != "" {
			item.Groups = []string{m.request.Group}
		}
		a.newItem, m.items = item, append(m.items, item)
	} else if a.Action == makeItemOnly {
		a.Action = noAction
	}
	if a.Item = item.Name; a.from.Data == nil {
		return
	}
	a.request = orders.ImportRequest{
		CreateRequest: m.request, State: string(a.from.Data), AllowChanges: true, FormerBackend: &a.from.Backend,
	}
	template := &driver.Template{Schema: root.Schema}
	a.Location = m.locationOf(template, a.from.Values.All)
	a.request.Item, a.request.Stack, a.request.Location = item.Name, a.Stack, a.Location
	a.request.Providers = maps.Clone(m.request.Providers)
	maps.DeleteFunc(a.request.Providers, func(name string, _ catalog.Placement) bool {
		return !slices.Contains(template.Configurations(), name) && template.Providers[name] == ""
	})
	a.request.Parameters = a.from.Values.NotIn(m.source.has)
	m.checkValues(a, template, item)
}

// locationOf takes the one that the module's provider is set to. In any other, its resources would seem to be gone.
func (m *migration) locationOf(template *driver.Template, values map[string]any) string {
	for _, mapping := range m.mappings {
		if mapping.Name != m.account.Cloud {
			continue
		}
		for _, provider := range mapping.Provider {
			for _, argument := range mapping.LocationArguments() {
				for _, use := range template.Arguments(provider, argument, values) {
					if !use.InResource && !strings.Contains(use.Configuration, ".") && use.Value != "" {
						return use.Value
					}
				}
			}
		}
	}
	if len(m.account.Locations) == 1 {
		return cmp.Or(m.request.Location, m.account.Locations[0])
	}
	return m.request.Location
}

// checkValues takes out those that the account fills, and finds what the import would be refused for.
func (m *migration) checkValues(a *arrival, template *driver.Template, item *catalog.Item) {
	filled := map[string]creds.Fill{}
	for _, mapping := range m.mappings {
		if mapping.Serves(template) {
			maps.Copy(filled, creds.Access{Mapping: mapping}.Fills(template))
		}
	}
	var missing []string
	for _, variable := range template.Variables {
		_, isFilled := filled[variable.Name]
		_, isSet := a.from.Values.All[variable.Name]
		_, hasField := item.Fields[variable.Name]
		if isFilled {
			delete(a.request.Parameters, variable.Name)
		} else if !isSet && !hasField && !variable.HasDefault {
			missing = append(missing, variable.Name)
		}
	}
	switch locations := strings.Join(m.account.Locations, ", "); {
	case missing != nil:
		a.fail(
			fmt.Errorf("there is no value for %s: give --var-file, or set TF_VAR_%s", fault.Some(missing, 8),
				missing[0]),
		)
	case a.Location == "":
		a.fail(fmt.Errorf("nothing in it says where it is: give --location, with one of %s", locations))
	case !slices.Contains(m.account.Locations, a.Location):
		a.fail(fmt.Errorf("it is in %s, and the account %s has only %s", a.Location, m.account.Name, locations))
	}
}
