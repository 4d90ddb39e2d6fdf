// Package forge reads a pull request at GitHub, GitLab or Gitea, and writes its comment and its commit statuses.
package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"cmpd/internal/platform/outbound"
)

// Kind is a make of forge.
type Kind string

// The kinds.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// State is that of a pull request.
type State string

// The states.
const (
	Open   State = "open"
	Closed State = "closed"
	Merged State = "merged"
)

// Request is a pull request, as its forge has it now.
type Request struct {
	Title, URL string
	State      State
	// IsOwn is false for a request from a fork, and wherever the forge leaves that in doubt.
	IsOwn bool
	// Head is its last commit, and Branch the one that it is to be merged into.
	Head, Branch string
	// Base is a commit of Branch from before the merge, which has all that Head shared with that branch.
	Base string
	// MergeCommit is what Branch pointed to once the request was merged, squashed or rebased into it.
	MergeCommit string
}

// Comment is one of a pull request's.
type Comment struct{ ID, Author int64 }

// Result is what a commit status says.
type Result string

// The results.
const (
	Pending   Result = "pending"
	Passed    Result = "passed"
	Failed    Result = "failed"
	Cancelled Result = "cancelled"
)

// Status is a commit status. It replaces that commit's earlier one of the same name.
type Status struct {
	Commit string `json:"commit"`
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Description is cut after 140 characters, which is all that GitHub takes.
	Description string `json:"description"`
	URL         string `json:"url"`
}

// Limit is how long a comment may be: in bytes, or else in Unicode's code points.
type Limit struct {
	Most    int
	InBytes bool
}

// Size measures a text in the limit's unit.
func (l Limit) Size(text string) int {
	if l.InBytes {
		return len(text)
	}
	return utf8.RuneCountInString(text)
}

// Client reaches one repository. What is missing there is a NotFound error, a rate limit a Throttled one,
// and any other failure Unavailable.
type Client struct {
	dialect
	http  *http.Client
	token string
	// root is the repository's address in the API.
	root string
}

// dialect is all in which the forges differ.
type dialect struct {
	limit   Limit
	headers http.Header
	// request and comments are paths with a place for the request's number.
	// Comment also has one for a comment's id, and is edited with editMethod.
	request, comments, comment, editMethod string
	// readRequest decodes the reply for a pull request.
	readRequest func(body []byte) (Request, error)
	results     map[Result]string
}

// Account is where a forge is, and how to sign in there.
type Account struct {
	Kind Kind
	// APIURL may be empty for github.com and gitlab.com.
	APIURL string
	// CACertificate, if set, is the only authority that HTTPS trusts.
	Token, CACertificate string
}

// New gives the client for the repository at a path, as Repository gives it.
func New(account Account, repository string) (*Client, error) {
	httpClient, err := outbound.Relay(nil).Client(outbound.Way{CA: account.CACertificate})
	if err != nil {
		return nil, err
	}
	c := &Client{http: httpClient, token: account.Token}
	ownerAndName := (&url.URL{Path: repository}).EscapedPath()
	switch account.Kind {
	case GitHub:
		c.dialect, c.root = github, account.address()+"/repos/"+ownerAndName
	case Gitea:
		c.dialect, c.root = gitea, account.address()+"/api/v1/repos/"+ownerAndName
	case GitLab:
		c.dialect, c.root = gitlab, account.address()+"/api/v4/projects/"+url.PathEscape(repository)
	default:
		return nil, fmt.Errorf("there is no forge %q", account.Kind)
	}
	return c, nil
}

// address is without the path that Gitea's and GitLab's APIs always have.
func (a Account) address() string {
	address := strings.TrimRight(a.APIURL, "/")
	switch {
	case address == "" && a.Kind == GitHub:
		return "https://api.github.com"
	case address == "" && a.Kind == GitLab:
		return "https://gitlab.com"
	}
	return strings.TrimSuffix(strings.TrimSuffix(address, "/api/v1"), "/api/v4")
}

// Repository gives the forge's name for the repository that has this path in its git address.
func (a Account) Repository(gitPath string) string {
	if a.Kind != GitLab {
		parts := strings.Split(gitPath, "/")
		return strings.Join(parts[max(0, len(parts)-2):], "/")
	}
	// Groups nest, so all of the path counts, but for the folder that GitLab itself may be served under.
	if u, err := url.Parse(a.address()); err == nil && u.Path != "" {
		return strings.TrimPrefix(gitPath, u.Path[1:]+"/")
	}
	return gitPath
}

// Limit is that of a comment.
func (c *Client) Limit() Limit { return c.limit }

// Request reads a pull request.
func (c *Client) Request(ctx context.Context, number int) (Request, error) {
	body, _, err := c.call(ctx, http.MethodGet, fmt.Sprintf(c.request, number), nil)
	if err != nil {
		return Request{}, err
	}
	request, err := c.readRequest(body)
	if err != nil || request.Branch == "" {
		return Request{}, errOtherReply
	}
	return request, nil
}

// SetStatus sets a commit status.
func (c *Client) SetStatus(ctx context.Context, status Status) error {
	_, _, err := c.call(ctx, http.MethodPost, "/statuses/"+url.PathEscape(status.Commit), struct {
		State       string `json:"state"`
		Context     string `json:"context"`
		Description string `json:"description"`
		URL         string `json:"target_url,omitempty"`
	}{c.results[status.Result], status.Name, fmt.Sprintf("%.140s", status.Description), status.URL})
	if err != nil && status.Result == Pending && strings.Contains(err.Error(), alreadyRunning) {
		return nil
	}
	return err
}
