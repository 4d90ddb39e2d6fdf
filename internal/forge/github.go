package forge

import (
	"encoding/json"
	"net/http"
)

var github = dialect{
	limit:   Limit{Most: 65536},
	headers: http.Header{"Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}},
	request: "/pulls/%d", comments: "/issues/%d/comments",
	comment: "/issues/comments/%[2]d", editMethod: http.MethodPatch,
	readRequest: readPullRequest,
	results:     map[Result]string{Pending: "pending", Passed: "success", Failed: "failure", Cancelled: "error"},
}

// gitea follows GitHub's API. It sets no limit on a comment, so this one is for the reader's browser.
var gitea = dialect{
	limit:   Limit{Most: 256 << 10, InBytes: true},
	request: github.request, comments: github.comments, comment: github.comment, editMethod: github.editMethod,
	readRequest: readPullRequest, results: github.results,
}

func readPullRequest(body []byte) (Request, error) {
	type side struct {
		Label, Ref, SHA string
		Repo            struct{ ID int64 }
	}
	var pull struct {
		Title       string
		URL         string `json:"html_url"`
		State       State
		Merged      bool
		MergeCommit string `json:"merge_commit_sha"`
		// MergeBase is Gitea's. Its base moves on with the branch after the merge, and GitHub's does not.
		MergeBase  string `json:"merge_base"`
		Head, Base side
	}
	if err := json.Unmarshal(body, &pull); err != nil {
		return Request{}, err
	}
	request := Request{
		Title: pull.Title, URL: pull.URL, State: pull.State,
		Head: pull.Head.SHA, Branch: pull.Base.Ref, Base: pull.Base.SHA,
		// Gitea lets whoever may read a repository push a request to refs/for/BRANCH. Such a head has no label.
		IsOwn: pull.Head.Repo.ID != 0 && pull.Head.Repo.ID == pull.Base.Repo.ID && pull.Head.Label != "",
	}
	if pull.MergeBase != "" {
		request.Base = pull.MergeBase
	}
	// Until then, GitHub's merge commit is only a trial.
	if pull.Merged {
		request.State, request.MergeCommit = Merged, pull.MergeCommit
	}
	return request, nil
}
