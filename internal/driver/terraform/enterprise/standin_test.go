package enterprise_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// standIn answers as HashiCorp's documentation says that HCP Terraform does. Logs, uploads, plans and states are on a
// second host. Its pages have two entries. In place of an engine it knows what the tests' one template does.
type standIn struct {
	*service
	files *httptest.Server

	mu    sync.Mutex
	count int
	all   []*workspace
	runs  []*run
	// objects are what the second host has, by id.
	objects map[string][]byte
	// policy is hard_failed, soft_failed or task_failed if the next plans are to break one.
	policy        string
	engineVersion string
}

type workspace struct {
	id        string
	settings  Object
	variables []Object
	stateID   string
	resources resources
	uploaded  *filetree.Tree
}

func newStandIn(t *testing.T) *standIn {
	s := &standIn{objects: map[string][]byte{}, engineVersion: "1.9.8"}
	s.files = httptest.NewTLSServer(http.HandlerFunc(s.serveObject))
	t.Cleanup(s.files.Close)
	mux := http.NewServeMux()
	for pattern, handle := range s.routes() {
		method, path, _ := strings.Cut(pattern, " ")
		mux.HandleFunc(method+" /api/v2"+path, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			body, _ := jsonval.Decode(Must(io.ReadAll(r.Body)))
			status, reply := http.StatusUnauthorized, any(nil)
			if r.Header.Get("Authorization") == "Bearer "+token {
				status, reply = handle(call{r, ValueOf(body).At("data")})
			}
			if status == http.StatusTemporaryRedirect {
				http.Redirect(w, r, reply.(string), status)
				return
			} else if status >= 400 {
				reply = Object{"errors": []Object{{"status": strconv.Itoa(status), "title": jsonval.Text(reply)}}}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	s.service = newService(t, mux)
	s.finishSlow = func() { s.change(func() { s.objects["go-on"] = []byte{1} }) }
	return s
}

func (s *standIn) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *standIn) newID(prefix string) string {
	s.count++
	return fmt.Sprint(prefix, "-", s.count)
}

func (s *standIn) urlOf(id string) string { return s.files.URL + "/signed-" + id }

func (s *standIn) serveObject(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Header.Get("Authorization") != "" {
		s.t.Errorf("the token has gone to another host, with %s %s", r.Method, r.URL.Path)
	}
	id := strings.TrimPrefix(r.URL.Path, "/signed-")
	if r.Method == http.MethodPut {
		s.objects[id] = Must(io.ReadAll(r.Body))
		return
	}
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	data := s.objects[id][offset:]
	if limit, err := strconv.Atoi(r.FormValue("limit")); err == nil {
		data = data[:min(limit, len(data))]
	}
	_, _ = w.Write(data)
}

type call struct {
	*http.Request
	data Value
}

func (c call) attributes() Object {
	attributes, _ := c.data.At("attributes").Any.(map[string]any)
	return attributes
}

type handler func(call) (status int, reply any)

func entry(kind, id string, attributes Object) Object {
	return Object{"type": kind, "id": id, "attributes": attributes}
}

func one(data Object) (int, any) { return http.StatusOK, Object{"data": data} }

func page(c call, all []Object) (int, any) {
	number, _ := strconv.Atoi(c.FormValue("page[number]"))
	number = max(number, 1)
	pagination := Object{"current-page": number}
	if len(all) > 2*number {
		pagination["next-page"] = number + 1
	}
	data := append([]Object{}, all[min(2*number-2, len(all)):min(2*number, len(all))]...)
	return http.StatusOK, Object{"data": data, "meta": Object{"pagination": pagination}}
}

func (s *standIn) workspace(idOrName string) *workspace {
	for _, w := range s.all {
		if w.id == idOrName || w.settings["name"] == idOrName {
			return w
		}
	}
	return nil
}

func (s *standIn) inWorkspace(handle func(call, *workspace) (int, any)) handler {
	return func(c call) (int, any) {
		if w := s.workspace(c.PathValue("workspace")); w != nil {
			return handle(c, w)
		}
		return http.StatusNotFound, nil
	}
}

func (s *standIn) showWorkspace(_ call, w *workspace) (int, any) {
	w.settings["locked"] = s.head(w) != nil
	w.settings["permissions"] = Object{"can-force-delete": false}
	return one(entry("workspaces", w.id, w.settings))
}

func (s *standIn) routes() map[string]handler {
	routes := map[string]handler{
		"GET /ping":               func(call) (int, any) { return http.StatusNoContent, nil },
		"GET /account/details":    func(call) (int, any) { return one(entry("users", "user-1", Object{"username": "robot"})) },
		"GET /organizations/acme": func(call) (int, any) { return one(entry("organizations", "acme", Object{})) },
		"POST /organizations/acme/workspaces": func(c call) (int, any) {
			if s.workspace(c.data.Text("attributes.name")) != nil {
				return http.StatusUnprocessableEntity, "Name has already been taken"
			}
			w := &workspace{id: s.newID("ws"), settings: c.attributes()}
			s.all = append(s.all, w)
			return s.showWorkspace(c, w)
		},
		"GET /organizations/acme/workspaces": func(c call) (int, any) {
			var all []Object
			for _, w := range s.all {
				all = append(all, entry("workspaces", w.id, w.settings))
			}
			return page(c, all)
		},
		"GET /organizations/acme/workspaces/{workspace}": s.inWorkspace(s.showWorkspace),
		"GET /workspaces/{workspace}":                    s.inWorkspace(s.showWorkspace),
		"PATCH /workspaces/{workspace}": s.inWorkspace(func(c call, w *workspace) (int, any) {
			for name, value := range c.attributes() {
				w.settings[name] = value
			}
			return s.showWorkspace(c, w)
		}),
		"POST /workspaces/{workspace}/actions/safe-delete": s.inWorkspace(func(_ call, w *workspace) (int, any) {
			if s.head(w) != nil {
				return http.StatusConflict, "Workspace is currently locked"
			} else if len(w.resources) > 0 {
				return http.StatusConflict, "Workspace is currently managing resources"
			}
			s.all = slices.DeleteFunc(s.all, func(other *workspace) bool { return other == w })
			return http.StatusNoContent, nil
		}),
		"GET /workspaces/{workspace}/vars":         s.inWorkspace(s.listVariables),
		"POST /workspaces/{workspace}/vars":        s.inWorkspace(s.createVariable),
		"PATCH /workspaces/{workspace}/vars/{id}":  s.inWorkspace(s.changeVariable),
		"DELETE /workspaces/{workspace}/vars/{id}": s.inWorkspace(s.changeVariable),
		"POST /workspaces/{workspace}/configuration-versions": s.inWorkspace(func(c call, _ *workspace) (int, any) {
			if c.attributes()["auto-queue-runs"] != false {
				s.t.Error("an upload would start a run by itself")
			}
			id := s.newID("cv")
			return one(entry("configuration-versions", id, Object{"status": "pending", "upload-url": s.urlOf(id)}))
		}),
		"GET /configuration-versions/{id}": func(c call) (int, any) {
			status := map[bool]string{true: "pending", false: "uploaded"}[s.objects[c.PathValue("id")] == nil]
			return one(entry("configuration-versions", c.PathValue("id"), Object{"status": status}))
		},
		"GET /workspaces/{workspace}/current-state-version": s.inWorkspace(func(_ call, w *workspace) (int, any) {
			if w.stateID == "" {
				return http.StatusNotFound, nil
			}
			return one(entry("state-versions", w.stateID, Object{}))
		}),
		"GET /state-versions/{id}": func(c call) (int, any) {
			return one(entry("state-versions", c.PathValue("id"),
				Object{"hosted-state-download-url": "https://" + c.Host + c.URL.Path + "/hosted_state"}))
		},
		"GET /state-versions/{id}/hosted_state": func(c call) (int, any) {
			return http.StatusTemporaryRedirect, s.urlOf(c.PathValue("id"))
		},
	}
	s.addRunRoutes(routes)
	return routes
}

func showVariable(variable Object) Object {
	shown := Object{}
	for name, value := range variable {
		if name != "id" && (name != "value" || variable["sensitive"] != true) {
			shown[name] = value
		}
	}
	return entry("vars", variable["id"].(string), shown)
}

func (s *standIn) listVariables(c call, w *workspace) (int, any) {
	var all []Object
	for _, variable := range w.variables {
		all = append(all, showVariable(variable))
	}
	return page(c, all)
}

func (s *standIn) createVariable(c call, w *workspace) (int, any) {
	variable := c.attributes()
	if slices.ContainsFunc(w.variables, func(v Object) bool {
		return v["key"] == variable["key"] && v["category"] == variable["category"]
	}) {
		return http.StatusUnprocessableEntity, "Key has already been taken"
	}
	variable["id"] = s.newID("var")
	w.variables = append(w.variables, variable)
	return one(showVariable(variable))
}

func (s *standIn) changeVariable(c call, w *workspace) (int, any) {
	i := slices.IndexFunc(w.variables, func(v Object) bool { return v["id"] == c.PathValue("id") })
	if i < 0 {
		return http.StatusNotFound, nil
	} else if c.Method == http.MethodDelete {
		w.variables = slices.Delete(w.variables, i, i+1)
		return http.StatusNoContent, nil
	}
	for name, value := range c.attributes() {
		w.variables[i][name] = value
	}
	return one(showVariable(w.variables[i]))
}

// uploadedTo gives the files of a workspace's last run.
func (s *standIn) uploadedTo(name string) (files *filetree.Tree) {
	s.change(func() { files = s.workspace(name).uploaded })
	return files
}

func (s *standIn) unpack(id string) *filetree.Tree {
	return Must(filetree.FromArchive(bytes.NewReader(s.objects[id])))
}
