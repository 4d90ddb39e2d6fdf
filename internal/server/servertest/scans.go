package servertest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/scans/listing"
)

// Estate is a fake lister. It lists what a test has put into it, and the types of that, in every account.
type Estate struct {
	mu sync.Mutex
	// resources are kept by type, location and id.
	resources map[string]map[string]map[string]driver.Resource
	// wholes are kept by the part's id, and wholeTypes by its type.
	wholes     map[string]string
	wholeTypes map[string][]string
	after      func(listing.Request, *listing.Result) error
}

// Global is the location of a type that is listed once for a whole account.
const Global = "global"

// Put adds a resource, or replaces it. Its attributes get its id.
func (e *Estate) Put(location, resourceType, id string, attributes Object) {
	e.Lists(location, resourceType)
	all := map[string]any{"id": id}
	maps.Copy(all, attributes)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resources[resourceType][location][id] = driver.Resource{Type: resourceType, ID: id, Attributes: all}
}

// PutPart adds a resource that comes and goes with another.
func (e *Estate) PutPart(location, resourceType, id, wholeType, wholeID string) {
	e.Put(location, resourceType, id, nil)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.wholes == nil {
		e.wholes, e.wholeTypes = map[string]string{}, map[string][]string{}
	}
	e.wholes[id], e.wholeTypes[resourceType] = wholeID, append(e.wholeTypes[resourceType], wholeType)
}

// Lists makes a type one that is listed, even with no resource.
func (e *Estate) Lists(location, resourceType string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.resources == nil {
		e.resources = map[string]map[string]map[string]driver.Resource{}
	}
	if e.resources[resourceType] == nil {
		e.resources[resourceType] = map[string]map[string]driver.Resource{}
	}
	if e.resources[resourceType][location] == nil {
		e.resources[resourceType][location] = map[string]driver.Resource{}
	}
}

// Remove takes a resource away.
func (e *Estate) Remove(location, resourceType, id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.resources[resourceType][location], id)
}

// AfterListing has each listing call hook once it has read the resources. That may wait, change the result, or fail.
func (e *Estate) AfterListing(hook func(listing.Request, *listing.Result) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.after = hook
}

// Types gives those that have been put or named.
func (e *Estate) Types(context.Context, *creds.Account) (types []listing.Type, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(e.resources)) {
		types = append(types, listing.Type{
			Name: name, Global: e.resources[name][Global] != nil, WholeTypes: e.wholeTypes[name],
		})
	}
	return types, nil
}

// List is complete, unless the hook says otherwise.
func (e *Estate) List(ctx context.Context, request listing.Request) (listing.Result, error) {
	location := request.Access.Location
	if request.Type.Global {
		location = Global
	}
	e.mu.Lock()
	there, after := e.resources[request.Type.Name][location], e.after
	result := listing.Result{Complete: true, Wholes: maps.Clone(e.wholes)}
	for _, id := range slices.Sorted(maps.Keys(there)) {
		result.Resources = append(result.Resources, there[id])
	}
	e.mu.Unlock()
	if after == nil {
		return result, nil
	}
	ended := make(chan error, 1)
	go func() { ended <- after(request, &result) }()
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return listing.Result{}, ctx.Err()
	}
}

// Scan scans an account, and gives the scan once it has ended.
func (s *Server) Scan(account string) Value {
	s.T.Helper()
	scan := s.Expect(202, "POST /service-accounts/"+account+"/scan?wait=60s", nil)
	if scan.Text("finished_at") == "" {
		s.T.Fatalf("the scan has not ended: %v", scan)
	}
	return scan.Value
}
