package cmdbsync_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	password = "a-password-of-the-instance"
	hostedOn = "Hosted on::Hosts"
)

// instance stands in for ServiceNow. It follows the reference of the Identification and Reconciliation API and the
// list of that engine's errors, and fails the test on a request that those don't allow.
type instance struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	records   map[string]record
	relations map[string]relation
	// lacks has the tables and the types of relation that it doesn't have.
	lacks map[string]bool
	// interrupt, if set, may answer a payload in its place.
	interrupt func(w http.ResponseWriter, p payload) bool
	// seen has the name of each item that came with more than what identifies it.
	seen           []string
	calls, serial  int
	token          string
	tokensGivenOut int
}

type record struct {
	class, key, host string
	values           map[string]string
}

type relation struct{ parent, kind, child string }

type payload struct {
	Items []struct {
		ClassName  string            `json:"className"`
		InternalID string            `json:"internal_id"`
		Values     map[string]string `json:"values"`
		Source     struct {
			Name string `json:"source_name"`
			Key  string `json:"source_native_key"`
		} `json:"sys_object_source_info"`
	} `json:"items"`
	Relations []struct {
		Parent int    `json:"parent"`
		Child  int    `json:"child"`
		Type   string `json:"type"`
	} `json:"relations"`
	References []struct {
		Referenced   string `json:"referenced"`
		ReferencedBy string `json:"referencedBy"`
		Field        string `json:"referenceField"`
	} `json:"referenceItems"`
}

type outcome struct {
	SysID        string              `json:"sysId,omitempty"`
	InputIndices []int               `json:"inputIndices"`
	ErrorCount   int                 `json:"errorCount"`
	Errors       []map[string]string `json:"errors,omitempty"`
}

func (o *outcome) fail(code, format string, args ...any) {
	o.Errors = append(o.Errors, map[string]string{"error": code, "message": fmt.Sprintf(format, args...)})
	o.ErrorCount++
}

// hostOf has the dependent classes.
var hostOf = map[string]string{
	"cmdb_ci_vm_instance": "cmdb_ci_aws_datacenter", "cmdb_ci_network": "cmdb_ci_aws_datacenter",
	"cmdb_ci_aws_datacenter": "cmdb_ci_cloud_service_account",
}

func newInstance(t *testing.T) *instance {
	in := &instance{t: t, records: map[string]record{}, relations: map[string]relation{}, lacks: map[string]bool{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /oauth_token.do", in.giveToken)
	routes.HandleFunc("POST /api/now/identifyreconcile", in.signedIn(in.identify))
	routes.HandleFunc("GET /api/now/table/cmdb_rel_ci", in.signedIn(in.listRelations))
	routes.HandleFunc("DELETE /api/now/table/cmdb_rel_ci/{id}", in.signedIn(in.deleteRelation))
	in.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in.with(func() { routes.ServeHTTP(w, r) })
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *instance) with(work func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	work()
}

func (in *instance) giveToken(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("client_secret") != password {
		http.Error(w, "no client has the secret "+r.PostFormValue("client_secret"), http.StatusUnauthorized)
		return
	}
	in.tokensGivenOut++
	in.token = fmt.Sprint("access-token-", in.tokensGivenOut)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 1799}`, in.token)
}

func (in *instance) signedIn(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in.calls++
		_, given, _ := r.BasicAuth()
		if given != password && r.Header.Get("Authorization") != "Bearer "+in.token {
			http.Error(w, `{"error": {"message": "User Not Authenticated"}}`, http.StatusUnauthorized)
			return
		}
		if r.Header.Get("Accept") != "application/json" || r.Header.Get("Content-Type") != "application/json" {
			in.t.Errorf("the API has only JSON, and the headers are %v", r.Header)
		}
		handler(w, r)
	}
}

func (in *instance) identify(w http.ResponseWriter, r *http.Request) {
	var p payload
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		in.t.Errorf("the payload is not as documented: %s", err)
	}
	if in.interrupt != nil && in.interrupt(w, p) {
		return
	}
	items, relations := make([]outcome, len(p.Items)), make([]outcome, len(p.Relations))
	for i := range items {
		items[i].InputIndices = []int{i}
		in.checkItem(p, i, r.URL.Query(), &items[i])
	}
	for i, given := range p.Relations {
		if relations[i].InputIndices = []int{i}; in.lacks[given.Type] {
			relations[i].fail("INVALID_INPUT_DATA", "[%s] is not in [cmdb_rel_type]", given.Type)
		}
	}
	if slices.ContainsFunc(slices.Concat(items, relations), func(o outcome) bool { return o.ErrorCount > 0 }) {
		for i := range items {
			items[i].SysID = "Unknown"
			items[i].fail("ABANDONED", "the payload has errors")
		}
	} else {
		in.commit(p, items)
	}
	// Only inputIndices says which item an outcome is of.
	slices.Reverse(items)
	_ = json.NewEncoder(w).Encode(map[string]any{"result": map[string]any{"items": items, "relations": relations}})
}

func (p payload) host(i int) int {
	for _, r := range p.Relations {
		if r.Parent == i && r.Type == hostedOn {
			return r.Child
		}
	}
	return -1
}

func (in *instance) checkItem(p payload, i int, query url.Values, o *outcome) {
	item := p.Items[i]
	if len(item.Values) > 3 {
		in.seen = append(in.seen, item.Values["name"])
	}
	for _, earlier := range p.Items[:i] {
		if earlier.InternalID == item.InternalID || earlier.ClassName == item.ClassName &&
			item.Values["object_id"] != "" && earlier.Values["object_id"] == item.Values["object_id"] {
			in.t.Errorf("DUPLICATE_PAYLOAD_RECORDS: %v", item)
		}
	}
	if needed, host := hostOf[item.ClassName], p.host(i); needed != "" && (host < 0 || p.Items[host].ClassName != needed) {
		in.t.Errorf("MISSING_DEPENDENCY: %v", item)
	}
	if network := item.Values["network"]; network != "" && in.records[network].class != "cmdb_ci_network" {
		in.t.Errorf("a reference must be a sys_id of the instance: %v", item)
	}
	switch id := item.Values["sys_id"]; {
	case query.Get("sysparm_data_source") != "cmpd" || item.Source.Name != "cmpd":
		o.fail("INVALID_INPUT_DATA", "the data source is no choice of [discovery_source]")
	case in.lacks[item.ClassName]:
		o.fail("IDENTIFICATION_RULE_MISSING", "no rule for [%s]", item.ClassName)
	case id != "" && in.records[id].class == "":
		o.fail("INVALID_INPUT_DATA", "no record has the sys_id [%s]", id)
	case id+item.Values["object_id"]+item.Values["name"] == "":
		o.fail("MISSING_MATCHING_ATTRIBUTES", "nothing identifies it")
	}
}

// match finds an item's record, or makes one. Like the engine, it matches retired records too.
func (in *instance) match(p payload, i int) string {
	item, host := p.Items[i], ""
	if id := item.Values["sys_id"]; id != "" {
		return id
	}
	if p.host(i) >= 0 {
		host = in.match(p, p.host(i))
	}
	for id, r := range in.records {
		sameID := item.Values["object_id"] != "" && r.values["object_id"] == item.Values["object_id"]
		if r.key == item.Source.Key || sameID && r.class == item.ClassName && r.host == host {
			return id
		}
	}
	in.serial++
	id := fmt.Sprintf("%032x", in.serial)
	in.records[id] = record{item.ClassName, item.Source.Key, host, map[string]string{}}
	return id
}

func (in *instance) commit(p payload, items []outcome) {
	labelled := map[string]string{}
	for i, item := range p.Items {
		id := in.match(p, i)
		items[i].SysID, labelled[item.InternalID] = id, id
		maps.Copy(in.records[id].values, item.Values)
	}
	for _, r := range p.References {
		in.records[labelled[r.ReferencedBy]].values[r.Field] = labelled[r.Referenced]
	}
	for _, r := range p.Relations {
		added := relation{items[r.Parent].SysID, r.Type, items[r.Child].SysID}
		if !slices.Contains(slices.Collect(maps.Values(in.relations)), added) {
			in.serial++
			in.relations[fmt.Sprintf("%032x", in.serial)] = added
		}
	}
}

// listRelations gives every row, as an instance does that can't read the query.
func (in *instance) listRelations(w http.ResponseWriter, _ *http.Request) {
	rows := []map[string]string{}
	for id, r := range in.relations {
		rows = append(rows, map[string]string{"sys_id": id, "parent": r.parent, "child": r.child, "type.name": r.kind})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"result": rows})
}

func (in *instance) deleteRelation(w http.ResponseWriter, r *http.Request) {
	if in.lacks["the right to delete"] {
		http.Error(w, `{"error": {"message": "Operation Failed", "detail": "ACL"}}`, http.StatusForbidden)
		return
	}
	delete(in.relations, r.PathValue("id"))
	w.WriteHeader(http.StatusNoContent)
}

// field gives a field of each record with that name. A sys_id is given as its record's name.
func (in *instance) field(name, field string) string {
	var all []string
	in.with(func() {
		for _, r := range in.records {
			if value := r.values[field]; r.values["name"] == name {
				if other, isReference := in.records[value]; isReference {
					value = other.values["name"]
				}
				all = append(all, value)
			}
		}
	})
	return strings.Join(all, " ")
}

// related describes the relations of one type.
func (in *instance) related(kind string) string {
	var all []string
	in.with(func() {
		for _, r := range in.relations {
			if r.kind == kind {
				all = append(all, in.records[r.parent].values["name"]+">"+in.records[r.child].values["name"])
			}
		}
	})
	return strings.Join(slices.Sorted(slices.Values(all)), " ")
}

// take gives the names of the CIs that were sent since the last time, and the number of calls.
func (in *instance) take() (names string, calls int) {
	in.with(func() {
		names, calls = strings.Join(slices.Sorted(slices.Values(in.seen)), " "), in.calls
		in.seen, in.calls = nil, 0
	})
	return names, calls
}
