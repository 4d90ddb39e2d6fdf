package forge

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// gitlab takes a million characters in a note. As bytes, that is also within its limit of 1 MiB.
var gitlab = dialect{
	limit:   Limit{Most: 1_000_000, InBytes: true},
	request: "/merge_requests/%d", comments: "/merge_requests/%d/notes",
	comment: "/merge_requests/%d/notes/%d", editMethod: http.MethodPut,
	readRequest: readMergeRequest,
	results:     map[Result]string{Pending: "running", Passed: "success", Failed: "failed", Cancelled: "canceled"},
}

// alreadyRunning is in GitLab's refusal to set a status that is running to running again.
const alreadyRunning = "Cannot transition status"

func readMergeRequest(body []byte) (Request, error) {
	var merge struct {
		Title, State, SHA string
		URL               string `json:"web_url"`
		Branch            string `json:"target_branch"`
		From              int64  `json:"source_project_id"`
		To                int64  `json:"target_project_id"`
		MergeCommit       string `json:"merge_commit_sha"`
		SquashCommit      string `json:"squash_commit_sha"`
		Diff              struct {
			Base string `json:"base_sha"`
		} `json:"diff_refs"`
	}
	if err := json.Unmarshal(body, &merge); err != nil {
		return Request{}, err
	}
	request := Request{
		Title: merge.Title, URL: merge.URL, Head: merge.SHA, Branch: merge.Branch, Base: merge.Diff.Base,
		IsOwn: merge.From != 0 && merge.From == merge.To,
		State: Open, // also while it is locked, which it is during its merge
	}
	switch merge.State {
	case "closed":
		request.State = Closed
	case "merged":
		// A fast-forward makes no merge commit.
		request.State, request.MergeCommit = Merged, cmp.Or(merge.MergeCommit, merge.SquashCommit, merge.SHA)
	}
	return request, nil
}
