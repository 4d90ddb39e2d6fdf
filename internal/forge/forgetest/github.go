package forgetest

import (
	"cmp"
	"net/http"
	"strings"

	"cmpd/internal/forge"
)

func (f *Forge) routeGitHub(repository string) {
	root := "/repos/" + repository
	f.routeRequest(root+"/pulls/{number}", pullRequest)
	f.routeComments(commentRoutes{
		list: root + "/issues/{number}/comments", one: root + "/issues/comments/{id}", editMethod: http.MethodPatch,
		most: 65536, pageSize: 30,
		show: func(c Comment) object { return object{"id": c.ID, "body": c.Body, "user": object{"id": c.Author}} },
	})
	f.mux.HandleFunc("POST "+root+"/statuses/{sha}", func(w http.ResponseWriter, r *http.Request) {
		body, ok := f.read(w, r, map[string]field{
			"state":   {oneOf: []string{"error", "failure", "pending", "success"}},
			"context": {}, "description": {most: 140}, "target_url": {},
		})
		if ok {
			f.statuses[[2]string{r.PathValue("sha"), body["context"]}] = [2]string{body["state"], body["description"]}
			answer(w, http.StatusCreated, object{"state": body["state"], "context": body["context"]})
		}
	})
}

func pullRequest(number int, request forge.Request) object {
	state := "closed"
	if request.State == forge.Open {
		state = "open"
	}
	return object{
		"number": number, "title": request.Title, "html_url": request.URL, "state": state,
		"updated_at": "2026-03-01T08:00:00Z", "merged": request.State == forge.Merged,
		// Before the merge, it names a trial.
		"merge_commit_sha": cmp.Or(request.MergeCommit, strings.Repeat("7", 40)),
		"head": object{
			"label": "acme:feature",
			"ref":   "feature",
			"sha":   request.Head,
			"repo":  object{"id": headRepository(request)},
		},
		"base": object{"ref": request.Branch, "sha": request.Base, "repo": object{"id": 1}},
	}
}

func gitHubEvent(address string, number int, request forge.Request) object {
	action := "closed"
	if request.State == forge.Open {
		action = "synchronize"
	}
	return object{
		"action": action, "number": number, "pull_request": pullRequest(number, request),
		"repository": object{"id": 1, "clone_url": address, "default_branch": "main"},
	}
}
