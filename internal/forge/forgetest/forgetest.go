// Package forgetest stands in for one repository at GitHub or GitLab. It refuses what their API documents rule out.
package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"cmpd/internal/forge"
)

// Token is the only one that it takes.
const Token = "canary-51c7e2-forge"

// Bot is the id of the user whose token that is.
const Bot = 1

type object = map[string]any

// Comment is one of a request's.
type Comment struct {
	ID, Author int64
	Number     int
	Body       string
}

// Forge is an http.Handler.
type Forge struct {
	kind forge.Kind
	mux  *http.ServeMux

	mu       sync.Mutex
	requests map[int]forge.Request
	comments []Comment
	lastID   int64
	// statuses holds the last state and description, by commit and name.
	statuses map[[2]string][2]string
}

// New makes one that has the repository of that name.
func New(kind forge.Kind, repository string) *Forge {
	f := &Forge{
		kind: kind, mux: http.NewServeMux(), requests: map[int]forge.Request{}, statuses: map[[2]string][2]string{},
	}
	if kind == forge.GitLab {
		f.routeGitLab(repository)
	} else {
		f.routeGitHub(repository)
	}
	return f
}

func (f *Forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		answer(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mux.ServeHTTP(w, r)
}

// Set stores a pull request.
func (f *Forge) Set(number int, request forge.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests[number] = request
}

// Comments gives those of a request, the oldest first.
func (f *Forge) Comments(number int) []Comment {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.commentsOf(number)
}

func (f *Forge) commentsOf(number int) []Comment {
	return slices.DeleteFunc(slices.Clone(f.comments), func(c Comment) bool { return c.Number != number })
}

// Write adds a comment, as some user.
func (f *Forge) Write(number int, author int64, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.write(number, author, body)
}

func (f *Forge) write(number int, author int64, body string) Comment {
	f.lastID++
	f.comments = append(f.comments, Comment{ID: f.lastID, Author: author, Number: number, Body: body})
	return f.comments[len(f.comments)-1]
}

// Delete removes a comment, as some user.
func (f *Forge) Delete(id int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.comments = slices.DeleteFunc(f.comments, func(c Comment) bool { return c.ID == id })
}

// Status gives a commit's status of that name as "STATE: DESCRIPTION"; empty if it has none.
func (f *Forge) Status(commit, name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.statuses[[2]string{commit, name}]
	return strings.TrimSuffix(status[0]+": "+status[1], ": ")
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func notFound(w http.ResponseWriter) { answer(w, http.StatusNotFound, object{"message": "Not Found"}) }

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.PathValue(name))
	return n
}

// field is a parameter of a request's body, as its forge documents it.
type field struct {
	required bool
	// most is in characters, and 0 for no limit.
	most  int
	oneOf []string
}

// read gives a body that has only such fields. Otherwise it refuses the request.
func (f *Forge) read(
	w http.ResponseWriter, r *http.Request, fields map[string]field,
) (body map[string]string, ok bool) {
	problem := ""
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&body) != nil {
		problem = "the body is no JSON object of texts"
	}
	for name := range maps.Keys(body) {
		if _, isKnown := fields[name]; !isKnown {
			problem = name + " is not documented"
		}
	}
	for name, field := range fields {
		if value := body[name]; field.required && value == "" ||
			field.most > 0 && utf8.RuneCountInString(value) > field.most ||
			field.oneOf != nil && !slices.Contains(field.oneOf, value) {
			problem = name + " is not valid"
		}
	}
	if problem != "" && f.kind == forge.GitLab {
		answer(w, http.StatusBadRequest, object{"error": problem})
	} else if problem != "" {
		answer(w, http.StatusUnprocessableEntity, object{"message": problem})
	}
	return body, problem == ""
}

// commentRoutes serves a request's comments at one path, and each of them at another.
type commentRoutes struct {
	list, one, editMethod string
	most, pageSize        int
	isNewestFirst         bool
	show                  func(Comment) object
}

func (f *Forge) routeComments(routes commentRoutes) {
	fields := map[string]field{"body": {required: true, most: routes.most}}
	f.mux.HandleFunc("GET "+routes.list, func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("per_page"))
		page, _ := strconv.Atoi(r.FormValue("page"))
		size, page = min(cmp.Or(size, routes.pageSize), 100), max(page, 1)
		all, shown := f.commentsOf(number(r, "number")), []object{}
		if routes.isNewestFirst {
			slices.Reverse(all)
		}
		for _, comment := range all[min((page-1)*size, len(all)):min(page*size, len(all))] {
			shown = append(shown, routes.show(comment))
		}
		if page*size < len(all) {
			w.Header().Set("Link",
				fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.EscapedPath(), page+1))
		}
		answer(w, http.StatusOK, shown)
	})
	f.mux.HandleFunc("POST "+routes.list, func(w http.ResponseWriter, r *http.Request) {
		if body, ok := f.read(w, r, fields); ok {
			answer(w, http.StatusCreated, routes.show(f.write(number(r, "number"), Bot, body["body"])))
		}
	})
	withComment := func(method string, handle func(w http.ResponseWriter, r *http.Request, i int)) {
		f.mux.HandleFunc(method+" "+routes.one, func(w http.ResponseWriter, r *http.Request) {
			if i := slices.IndexFunc(f.comments,
				func(c Comment) bool { return c.ID == int64(number(r, "id")) }); i >= 0 {
				handle(w, r, i)
			} else {
				notFound(w)
			}
		})
	}
	withComment(routes.editMethod, func(w http.ResponseWriter, r *http.Request, i int) {
		if body, ok := f.read(w, r, fields); ok {
			f.comments[i].Body = body["body"]
			answer(w, http.StatusOK, routes.show(f.comments[i]))
		}
	})
	withComment(http.MethodDelete, func(w http.ResponseWriter, _ *http.Request, i int) {
		f.comments = slices.Delete(f.comments, i, i+1)
		w.WriteHeader(http.StatusNoContent)
	})
}

func (f *Forge) routeRequest(path string, show func(number int, request forge.Request) object) {
	f.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		if request, ok := f.requests[number(r, "number")]; ok {
			answer(w, http.StatusOK, show(number(r, "number"), request))
		} else {
			notFound(w)
		}
	})
}

// Event gives the body and the header of the event by which a request has come to be as it is.
// The address is the repository's.
func (f *Forge) Event(address string, number int, request forge.Request) (body any, header, value string) {
	if f.kind == forge.GitLab {
		return gitLabEvent(address, number, request), "X-Gitlab-Event", "Merge Request Hook"
	}
	return gitHubEvent(address, number, request), "X-GitHub-Event", "pull_request"
}

// headRepository gives the id of the one that a request comes from. The repository itself is 1.
func headRepository(request forge.Request) int {
	if request.IsOwn {
		return 1
	}
	return 2
}
