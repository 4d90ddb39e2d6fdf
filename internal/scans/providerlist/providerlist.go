package providerlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"cmpd/internal/agents"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/scans/listing"
)

// Needs are the services that a Lister works with.
type Needs struct {
	DB      postgres.DB
	Creds   *creds.Service
	Agents  *agents.Service
	Drivers driver.Set
	// BuiltIn names the types that cmpd lists without a definition.
	BuiltIn []string
}

// Lister is a listing.Batcher.
type Lister struct {
	Needs
	definitions defs.Table[*Definition]
}

// New registers the kind ResourceListing.
func New(store *defs.Store, needs Needs) *Lister {
	l := &Lister{Needs: needs}
	l.definitions = defs.Register(store, defs.Kind[*Definition]{
		Name: "ResourceListing", Plural: "resource-listings", Check: l.check,
	})
	return l
}

// byType holds the definitions that are not disabled.
type byType map[string]*Definition

func (l *Lister) enabled(ctx context.Context, db postgres.DB) (byType, error) {
	definitions, err := l.definitions.List(ctx, db)
	all := byType{}
	for _, d := range definitions {
		if !d.Disabled {
			all[d.Name] = d
		}
	}
	return all, err
}

// lineage gives a definition, then that of its parents, and so on. Parents that have none are listed with no arguments.
func (all byType) lineage(d *Definition) ([]*Definition, error) {
	line := []*Definition{d}
	for d.Within != nil {
		name := d.Within.Type
		if slices.ContainsFunc(line, func(child *Definition) bool { return child.Name == name }) {
			return nil, fault.New(fault.Invalid, "%s would be listed within itself", name)
		}
		d = cmp.Or(all[name], &Definition{Header: defs.Header{Name: name}})
		line = append(line, d)
	}
	return line, nil
}

func (l *Lister) querier(engine string) (driver.Querier, error) {
	d, err := l.Drivers.For(engine)
	if err != nil {
		return nil, err
	}
	querier, ok := d.(driver.Querier)
	if !ok {
		return nil, fault.New(fault.Invalid, "the engine %s can't list resources", engine)
	}
	return querier, nil
}

// Types gives those whose definitions are for the account's cloud.
func (l *Lister) Types(ctx context.Context, account *creds.Account) (types []listing.Type, _ error) {
	mapping, err := l.Creds.Mappings.Get(ctx, l.DB, account.Cloud)
	if err != nil {
		return nil, err
	}
	all, err := l.enabled(ctx, l.DB)
	for _, name := range defs.Keys(all) {
		if d := all[name]; d.Cloud == account.Cloud || d.Cloud == "" && mapping.Covers(path.Base(d.Provider)) {
			types = append(types, listing.Type{Name: name, Global: d.Global})
		}
	}
	return types, err
}

// List is ListAll for one type.
func (l *Lister) List(ctx context.Context, request listing.Request) (listing.Result, error) {
	outcome := l.ListAll(ctx, request, []listing.Type{request.Type})[0]
	return outcome.Result, outcome.Err
}

// ListAll starts the engine once for all the types that ask the same of it and of their provider.
func (l *Lister) ListAll(ctx context.Context, request listing.Request, types []listing.Type) []listing.Outcome {
	outcomes := make([]listing.Outcome, len(types))
	all, unread := l.enabled(ctx, l.DB)
	// Each run has the lineage of its types, by their index.
	runs := map[string]map[int][]*Definition{}
	for i, t := range types {
		d := all[t.Name]
		if d == nil {
			outcomes[i].Err = cmp.Or(unread, errors.New("its ResourceListing has just been removed"))
			continue
		}
		line, err := all.lineage(d)
		if err != nil {
			outcomes[i].Err = err
			continue
		}
		key := jsonval.Text([]any{d.settings(), d.Provider, d.Version, d.ProviderConfig})
		if runs[key] == nil {
			runs[key] = map[int][]*Definition{}
		}
		runs[key][i] = line
	}
	for _, key := range defs.Keys(runs) {
		lists, err := l.run(ctx, queryFor(request, runs[key]))
		for i, line := range runs[key] {
			if outcomes[i].Err = err; err == nil {
				outcomes[i] = outcomeOf(line, lists, request.Access.Location)
			}
		}
	}
	return outcomes
}

func queryFor(request listing.Request, lineages map[int][]*Definition) driver.Query {
	access := request.Access
	query := driver.Query{
		ID: postgres.NewID(), Env: access.Supply(listing.AnyTemplate{}).Env,
		Place: request.Place, SecretFiles: access.SecretFiles,
	}
	lists := map[string]driver.QueryList{}
	for _, line := range lineages {
		query.Settings = line[0].settings()
		query.Provider = driver.QueryProvider{
			Source: line[0].Provider, Version: line[0].Version, Config: filledIn(line[0].ProviderConfig, access),
		}
		for _, d := range line {
			list := driver.QueryList{Type: d.Name, Config: filledIn(d.Config, access)}
			if d.Within != nil {
				list.Within, list.FromParent = d.Within.Type, d.Within.Arguments
			}
			lists[d.Name] = list
		}
	}
	for _, name := range defs.Keys(lists) {
		query.Lists = append(query.Lists, lists[name])
	}
	return query
}

func (l *Lister) run(ctx context.Context, query driver.Query) (lists map[string]driver.Listed, _ error) {
	querier, err := l.querier(query.Settings.Engine)
	if err != nil {
		return nil, err
	}
	ask := func() (err error) {
		lists, err = querier.Query(ctx, query)
		return err
	}
	if query.Place.Pool == "" {
		err = ask()
	} else {
		err = l.Agents.Borrow(ctx, query.Place.Pool, query.ID, ask)
	}
	return lists, err
}

// outcomeOf gives the resources of a lineage's first type that are in a location.
//
// Providers skip resources without a word, such as those that they can't read, and have given empty lists of what
// exists. So a listing is complete only where its definition says that it can be, and its list has something.
func outcomeOf(line []*Definition, lists map[string]driver.Listed, location string) (outcome listing.Outcome) {
	d := line[0]
	list, locations := lists[d.Name], locationsOf(line, lists, d.Location)
	idPath, failure := cmp.Or(d.ImportID, "id"), list.Failure
	for i, resource := range list.Resources {
		switch id := textAt(resource, idPath); {
		case id == "":
			failure = cmp.Or(failure, fmt.Sprintf("a resource has no %s, or it is a secret: set import_id", idPath))
		case d.Location != "" && locations[i] == "":
			failure = cmp.Or(failure, fmt.Sprintf("%s has no attribute %s to tell its location", id, d.Location))
		case d.Location == "" || plain(locations[i]) == plain(location):
			outcome.Resources = append(outcome.Resources,
				driver.Resource{Type: d.Name, ID: id, Managed: true, Attributes: resource.Attributes})
		}
	}
	if failure != "" {
		outcome.Err = errors.New(failure)
	}
	outcome.Complete = d.Complete && failure == "" && len(list.Resources) > 0
	return outcome
}

// locationsOf gives that of each resource in a lineage's first list. One that lacks the attribute has its parent's.
func locationsOf(line []*Definition, lists map[string]driver.Listed, attribute string) (locations []string) {
	ofParent := map[string]string{}
	if len(line) > 1 {
		for i, location := range locationsOf(line[1:], lists, attribute) {
			ofParent[textAt(lists[line[1].Name].Resources[i], "id")] = location
		}
	}
	for _, resource := range lists[line[0].Name].Resources {
		locations = append(locations, cmp.Or(textAt(resource, attribute), ofParent[resource.Parent]))
	}
	return locations
}

// textAt gives nothing for a secret.
func textAt(resource driver.ListedResource, path string) string {
	if text, _ := defs.Scalar(jsonval.At(resource.Attributes, path)); !strings.Contains(text, seal.Mask) {
		return text
	}
	return ""
}

// plain makes West Europe and westeurope the same.
func plain(location string) string { return strings.ToLower(strings.ReplaceAll(location, " ", "")) }
