package forge_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cmpd/internal/forge"
	"cmpd/internal/forge/forgetest"
)

// document is an OpenAPI document, or a part of one.
type document struct{ root, part map[string]any }

func readDocument(t *testing.T, path string) document {
	data, err := os.ReadFile("../../.tools/github-api/node_modules/@octokit/" + path)
	if err != nil {
		t.Fatalf("%v: scripts/test --peers installs it", err)
	}
	var root map[string]any
	check(t, json.Unmarshal(data, &root))
	return document{root, root}
}

// at follows keys, and the references on the way.
func (d document) at(keys ...string) document {
	for _, key := range keys {
		part, _ := d.part[key].(map[string]any)
		d = d.with(part)
	}
	return d
}

func (d document) with(part map[string]any) document {
	if reference, ok := part["$ref"].(string); ok {
		return document{d.root, d.root}.at(strings.Split(reference, "/")[1:]...)
	}
	return document{d.root, part}
}

// problems says how a value breaks this schema. A field that the schema lacks is a problem too.
// One that the value lacks is only if it has to be whole, since the stand-in gives only those that matter.
func (d document) problems(at string, value any, isWhole bool) (found []string) {
	// One part of an allOf has to do, since in these documents the first has all the fields.
	for _, key := range []string{"oneOf", "anyOf", "allOf"} {
		if choices, ok := d.part[key].([]any); ok {
			for _, choice := range choices {
				if found = d.with(choice.(map[string]any)).problems(at, value, isWhole); found == nil {
					break
				}
			}
			return found
		}
	}
	kind := map[string]string{"string": "string", "float64": "integer", "bool": "boolean", "[]interface {}": "array", "map[string]interface {}": "object"}[fmt.Sprintf("%T", value)]
	choices, hasChoices := d.part["enum"].([]any)
	if kind == "" || !strings.Contains(fmt.Sprint(d.part["type"]), kind) || hasChoices && !slices.Contains(choices, value) {
		return []string{fmt.Sprintf("%s can't be %.40v", at, value)}
	}
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		found = append(found, d.at("properties", name).problems(at+"."+name, field, isWhole)...)
	}
	items, _ := value.([]any)
	for _, item := range items {
		found = append(found, d.at("items").problems(at+"[]", item, isWhole)...)
	}
	required, _ := d.part["required"].([]any)
	for _, name := range required {
		if _, has := fields[name.(string)]; isWhole && !has {
			found = append(found, fmt.Sprintf("%s lacks %s", at, name))
		}
	}
	return found
}

func (d document) checkJSON(t *testing.T, what string, data []byte, isWhole bool) {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		t.Errorf("%s: %v", what, err)
	}
	for _, problem := range d.at("content", "application/json", "schema").problems(what, value, isWhole) {
		t.Error(problem)
	}
}

var gitHubOperations = []string{
	"GET /repos/{owner}/{repo}/pulls/{pull_number}",
	"GET /repos/{owner}/{repo}/issues/{issue_number}/comments",
	"POST /repos/{owner}/{repo}/issues/{issue_number}/comments",
	"PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}",
	"DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}",
	"POST /repos/{owner}/{repo}/statuses/{sha}",
}

// serveOperations has each of gitHubOperations handled with its part of the document.
func serveOperations(t *testing.T, api document, handle func(document, http.ResponseWriter, *http.Request)) *forge.Client {
	mux := http.NewServeMux()
	for _, pattern := range gitHubOperations {
		method, path, _ := strings.Cut(pattern, " ")
		operation := api.at("paths", path, strings.ToLower(method))
		if operation.part == nil {
			t.Fatalf("the document lacks %s", pattern)
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(operation, w, r) })
	}
	return clientOf(t, forge.GitHub, mux)
}

func TestPeerGitHubsDocumentAgreesWithTheCallsAndTheStandIn(t *testing.T) {
	api, standIn := readDocument(t, "openapi/generated/api.github.com.json"), forgetest.New(forge.GitHub, "acme/infra")
	makeEachCall(t, serveOperations(t, api, func(operation document, w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		if operation.at("requestBody").part != nil {
			operation.at("requestBody").checkJSON(t, r.Pattern, sent, true)
		}
		for name := range r.URL.Query() {
			isIt := func(p any) bool { return operation.with(p.(map[string]any)).part["name"] == name }
			if !slices.ContainsFunc(operation.part["parameters"].([]any), isIt) {
				t.Errorf("%s takes no %s", r.Pattern, name)
			}
		}
		reply, pattern := httptest.NewRecorder(), r.Pattern
		r.Body = io.NopCloser(bytes.NewReader(sent))
		standIn.ServeHTTP(reply, r)
		// The document leaves out that a comment may be gone.
		if response := operation.at("responses", strconv.Itoa(reply.Code)); response.part == nil && reply.Code != 404 {
			t.Errorf("%s does not answer %d", pattern, reply.Code)
		} else if reply.Body.Len() > 0 && reply.Code != 404 {
			response.checkJSON(t, "the reply to "+pattern, reply.Body.Bytes(), false)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}), standIn)

	examples := serveOperations(t, api, func(operation document, w http.ResponseWriter, r *http.Request) {
		status := map[string]string{"GET": "200", "POST": "201"}[r.Method]
		_ = json.NewEncoder(w).Encode(operation.at("responses", status, "content", "application/json", "examples", "default").part["value"])
	})
	request, err := examples.Request(t.Context(), 1347)
	if err != nil || request.State != forge.Open || !request.IsOwn || request.Branch != "master" || len(request.Head) != 40 || len(request.Base) != 40 || request.MergeCommit != "" {
		t.Errorf("the document's pull request reads as %+v, %v", request, err)
	}
	added, err := examples.AddComment(t.Context(), 1347, "Me too")
	check(t, err)
	if found, err := examples.Comments(t.Context(), 1347, "Me too"); err != nil || !slices.Equal(found, []forge.Comment{added}) || added.Author == 0 {
		t.Errorf("the document's comments read as %+v, %v", found, err)
	}
}

func TestPeerGitHubsDocumentAgreesWithTheStandInsEvents(t *testing.T) {
	events, standIn := readDocument(t, "openapi-webhooks/generated/api.github.com.json"), forgetest.New(forge.GitHub, "acme/infra")
	for name, state := range map[string]forge.State{"pull-request-synchronize": forge.Open, "pull-request-closed": forge.Merged} {
		event, _, _ := standIn.Event("https://github.com/acme/infra.git", 7, forge.Request{State: state})
		data, err := json.Marshal(event)
		check(t, err)
		events.at("webhooks", name, "post", "requestBody").checkJSON(t, name, data, false)
	}
}
