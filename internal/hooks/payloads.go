package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
)

// event is what matters of one of a forge's. Gitea's have the form of GitHub's.
// It has a ref for a push, a change for a pull request, and otherwise neither.
type event struct {
	repository repository
	ref        string
	change     *change
}

// repository has the fields of both GitHub's repository and GitLab's project.
type repository struct {
	ID            int64  `json:"id"`
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	CloneURL      string `json:"clone_url"`
	SSHURL        string `json:"ssh_url"`
	HTMLURL       string `json:"html_url"`
	GitHTTPURL    string `json:"git_http_url"`
	GitSSHURL     string `json:"git_ssh_url"`
	WebURL        string `json:"web_url"`
}

func (r repository) isAt(source string) bool {
	return slices.ContainsFunc([]string{r.CloneURL, r.SSHURL, r.HTMLURL, r.GitHTTPURL, r.GitSSHURL, r.WebURL},
		func(address string) bool {
			return address != "" && git.Key(address) == git.Key(source)
		})
}

// moves reports whether a push may have moved a config provider's ref.
func (e event) moves(ref string) bool {
	if ref == "" || ref == "HEAD" {
		ref = e.repository.DefaultBranch
	}
	return ref == "" || slices.Contains([]string{ref, "refs/heads/" + ref, "refs/tags/" + ref}, e.ref)
}

// What can happen to a pull request.
type step int

const (
	otherStep step = iota
	// pushed is the opening too.
	pushed
	reopened
	closed
)

// change is one event in the life of a pull request.
type change struct {
	step           step
	number         int
	branch, commit string
	at             time.Time
	// isOwn is false for a request from a fork, and wherever the payload leaves that in doubt.
	isOwn bool
	// target is the branch that it is into, which an edit may have changed.
	target string
	isEdit bool
	// ends is set only for the event that has closed or merged it.
	isOpen, ends bool
}

// payload gives the JSON of an event, which may have come in a form.
func (d Delivery) payload() []byte {
	if !bytes.HasPrefix(d.Body, []byte("payload=")) {
		return d.Body
	}
	form, _ := url.ParseQuery(string(d.Body)) // a broken one gives no JSON
	return []byte(form.Get("payload"))
}

func parseEvent(d Delivery) (event, error) {
	parse := parseGitLab
	if d.GitHubEvent != "" {
		parse = parseGitHub
	}
	e, err := parse(cmp.Or(d.GitHubEvent, d.GitLabEvent), d.payload())
	if err != nil {
		return e, fault.New(fault.Invalid, "the event can't be read: %s", err)
	}
	return e, nil
}

func parseGitHub(name string, body []byte) (e event, err error) {
	type side struct {
		Ref, SHA string
		Label    *string
		Repo     repository
	}
	var payload struct {
		Action, Ref string
		Number      int
		Repository  repository
		Request     struct {
			Number     int
			State      string
			UpdatedAt  time.Time `json:"updated_at"`
			Head, Base side
		} `json:"pull_request"`
	}
	if name != "push" && name != "pull_request" {
		return e, nil
	} else if err := json.Unmarshal(body, &payload); err != nil {
		return e, err
	}
	e.repository = payload.Repository
	if name == "push" {
		e.ref = payload.Ref
		return e, nil
	}
	request, head := payload.Request, payload.Request.Head
	e.change = &change{
		step: map[string]step{
			"opened": pushed, "synchronize": pushed, "synchronized": pushed, "reopened": reopened, "closed": closed,
		}[payload.Action],
		number: cmp.Or(request.Number, payload.Number), branch: head.Ref, commit: head.SHA, at: request.UpdatedAt,
		// The flag named fork does not tell: it is also set for a branch of a repository that began as one.
		isOwn: head.Repo.ID != 0 && head.Repo.ID == e.repository.ID && head.Repo.FullName == e.repository.FullName &&
			// Gitea lets whoever may read a repository push a request to refs/for/BRANCH. Its label is empty.
			(head.Label == nil || *head.Label != ""),
		target: request.Base.Ref, isEdit: payload.Action == "edited",
		isOpen: request.State != "closed" && payload.Action != "closed", ends: payload.Action == "closed",
	}
	if request.State == "closed" && e.change.step != otherStep {
		e.change.step = closed
	}
	return e, nil
}

func parseGitLab(name string, body []byte) (e event, err error) {
	var payload struct {
		Ref     string
		Project repository
		Request struct {
			IID           int
			Action, State string
			Branch        string              `json:"source_branch"`
			Target        string              `json:"target_branch"`
			From          int64               `json:"source_project_id"`
			To            int64               `json:"target_project_id"`
			UpdatedAt     string              `json:"updated_at"`
			LastCommit    struct{ ID string } `json:"last_commit"`
		} `json:"object_attributes"`
	}
	isPush := name == "Push Hook" || name == "Tag Push Hook"
	if !isPush && name != "Merge Request Hook" {
		return e, nil
	} else if err := json.Unmarshal(body, &payload); err != nil {
		return e, err
	}
	e.repository = payload.Project
	if isPush {
		e.ref = payload.Ref
		return e, nil
	}
	request := payload.Request
	e.change = &change{
		// An update may be a new title. It is its commit that tells.
		step: map[string]step{
			"open": pushed, "update": pushed, "reopen": reopened, "close": closed, "merge": closed,
		}[request.Action],
		number: request.IID, branch: request.Branch, commit: request.LastCommit.ID,
		isOwn: request.From != 0 && request.From == request.To, target: request.Target,
		ends: request.Action == "close" || request.Action == "merge",
	}
	if (request.State == "closed" || request.State == "merged") && e.change.step != otherStep {
		e.change.step = closed
	}
	e.change.isOpen = e.change.step != closed
	// GitLab has written its times in each of these ways.
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 MST"} {
		if at, err := time.Parse(layout, request.UpdatedAt); err == nil {
			e.change.at = at
			break
		}
	}
	return e, nil
}
