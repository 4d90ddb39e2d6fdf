package forgetest

import (
	"cmp"
	"net/http"
	"net/url"

	"cmpd/internal/forge"
)

// routeGitLab follows the pages on the APIs for merge requests, notes and commits, and the OpenAPI document's
// postApiV4ProjectsIdStatusesSha.
func (f *Forge) routeGitLab(repository string) {
	root := "/api/v4/projects/" + url.PathEscape(repository)
	f.routeRequest(root+"/merge_requests/{number}", mergeRequest)
	notes := root + "/merge_requests/{number}/notes"
	f.routeComments(commentRoutes{
		list: notes, one: notes + "/{id}", editMethod: http.MethodPut, most: 1_000_000,
		pageSize: 20, isNewestFirst: true,
		show: func(c Comment) object { return object{"id": c.ID, "body": c.Body, "author": object{"id": c.Author}} },
	})
	f.mux.HandleFunc("POST "+root+"/statuses/{sha}", func(w http.ResponseWriter, r *http.Request) {
		body, ok := f.read(w, r, map[string]field{
			"state": {oneOf: []string{"pending", "running", "success", "failed", "canceled", "skipped"}},
			"ref":   {}, "name": {}, "context": {}, "description": {most: 255}, "target_url": {most: 255},
		})
		key, state := [2]string{r.PathValue("sha"), cmp.Or(body["name"], body["context"])}, body["state"]
		switch {
		case !ok:
		case state == f.statuses[key][0] && (state == "running" || state == "pending"):
			// A status is a job there, which can't start twice.
			answer(w, http.StatusBadRequest, object{"message": "Cannot transition status via :run from :" + state})
		default:
			f.statuses[key] = [2]string{state, body["description"]}
			answer(w, http.StatusOK, object{"status": state, "name": key[1]})
		}
	})
}

var gitLabStates = map[forge.State]string{forge.Open: "opened", forge.Closed: "closed", forge.Merged: "merged"}

func mergeRequest(number int, request forge.Request) object {
	merge := object{
		"iid": number, "title": request.Title, "web_url": request.URL, "state": gitLabStates[request.State],
		"sha": request.Head, "target_branch": request.Branch, "diff_refs": object{"base_sha": request.Base},
		"source_project_id": headRepository(request), "target_project_id": 1,
		"merge_commit_sha": nil, "squash_commit_sha": nil,
	}
	// A fast-forward has none.
	if request.State == forge.Merged && request.MergeCommit != request.Head {
		merge["merge_commit_sha"] = request.MergeCommit
	}
	return merge
}

func gitLabEvent(address string, number int, request forge.Request) object {
	actions := map[forge.State]string{forge.Open: "update", forge.Closed: "close", forge.Merged: "merge"}
	return object{
		"object_kind": "merge_request", "project": object{"git_http_url": address, "default_branch": "main"},
		"object_attributes": object{
			"iid": number, "action": actions[request.State], "state": gitLabStates[request.State],
			"source_branch": "feature", "target_branch": request.Branch, "updated_at": "2026-03-01 08:00:00 UTC",
			"source_project_id": headRepository(request), "target_project_id": 1,
			"last_commit": object{"id": request.Head},
		},
	}
}
