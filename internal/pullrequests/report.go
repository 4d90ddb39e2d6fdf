package pullrequests

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"cmpd/internal/forge"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/pullrequests/comment"
)

// progressEvery keeps the edits of a request with many stacks within a forge's rate limit.
const progressEvery = 15 * time.Second

var results = map[Status]forge.Result{
	Running: forge.Pending, AwaitingApproval: forge.Pending,
	Succeeded: forge.Passed, Failed: forge.Failed, Cancelled: forge.Cancelled,
}

// report brings the comment and the commit status up to date.
func (p *pass) report(ctx context.Context) error {
	r, status := p.r, p.commitStatus()
	if !r.Unreported {
		return nil
	}
	isProgress := r.Status == Running && r.Posted.Status.Result == forge.Pending &&
		r.Posted.Status.Commit == status.Commit
	if left := progressEvery - time.Since(r.Posted.At); isProgress && left > 0 {
		p.comeBackIn(left)
		return nil
	}
	client, err := p.client(ctx, p.hook.Plans, r.Repository)
	if err != nil {
		return err
	}
	// A comment that is refused, as in a locked conversation, must not leave a required status hanging.
	errComment := p.postComment(ctx, client)
	if fault.CodeOf(errComment) == fault.Throttled {
		return errComment
	}
	if err := p.postStatus(ctx, client, status); err != nil || errComment != nil {
		return cmp.Or(err, errComment)
	}
	r.Unreported = false
	return updateRow(ctx, p.Pool, r)
}

func (p *pass) link(path, id string) string {
	if p.PublicURL == "" || id == "" {
		return ""
	}
	return p.PublicURL + "/" + path + "/" + id
}

// commitStatus is empty for a request that gets none.
func (p *pass) commitStatus() forge.Status {
	r := p.r
	if r.Status == Skipped || r.Applies && r.Error == "" && len(p.membersOf(applying)) == 0 {
		return forge.Status{}
	}
	status := forge.Status{
		Commit: r.Commit, Name: "cmpd/" + r.Webhook + "/" + string(r.phase()), Result: results[r.Status],
		Description: r.Summary, URL: p.link("pull-requests", r.ID),
	}
	if r.Applies {
		status.Commit = r.MergeCommit
	}
	return status
}

// postStatus first ends an earlier status that would stay pending for ever.
func (p *pass) postStatus(ctx context.Context, client *forge.Client, status forge.Status) error {
	last := p.r.Posted.Status
	if last == status || last.Result == "" && status.Result == forge.Cancelled {
		return nil
	}
	if last.Result == forge.Pending && (last.Commit != status.Commit || last.Name != status.Name) {
		last.Result, last.Description = forge.Cancelled, "The request has moved on"
		if err := client.SetStatus(ctx, last); err != nil && fault.CodeOf(err) != fault.NotFound {
			return err
		}
	}
	// It is stored first, so that a pending one is ended even if this server dies the moment that it is set.
	if status.Result == forge.Pending {
		p.r.Posted.Status = status
		p.r.Posted.Status.Description = ""
		if err := updateRow(ctx, p.Pool, p.r); err != nil {
			return err
		}
	}
	if status.Commit != "" {
		if err := client.SetStatus(ctx, status); err != nil {
			return err
		}
	}
	p.r.Posted.Status = status
	return updateRow(ctx, p.Pool, p.r)
}

// mark starts the comment. Nobody can work it out beforehand, and a copy of a deleted comment has another.
func (p *pass) mark() string {
	r := p.r
	digest := p.Key.Digest(fmt.Appendf(nil, "comment %q %q %d %d", r.Webhook, r.Origin, r.Number, r.Posted.DeletedID))
	return fmt.Sprintf("<!-- cmpd %x -->", digest[:16])
}

// postComment writes or edits the request's one comment. A request that changes no stack is not given one.
func (p *pass) postComment(ctx context.Context, client *forge.Client) error {
	r := p.r
	if r.Posted.At.IsZero() {
		if len(p.members)+r.OtherStacks == 0 && r.Error == "" {
			return nil
		}
		// From here on there may be a comment, whatever becomes of this server.
		r.Posted.At = time.Now()
		if err := updateRow(ctx, p.Pool, r); err != nil {
			return err
		}
	}
	c, err := p.compose(ctx)
	if err != nil {
		return err
	}
	text := func() string {
		c.Mark = p.mark()
		return c.Text(client.Limit())
	}
	if digestOf(text()) != r.Posted.Digest {
		if err := p.writeComment(ctx, client, text); err != nil {
			return err
		}
		r.Posted.Digest, r.Posted.At = digestOf(text()), time.Now()
		if err := updateRow(ctx, p.Pool, r); err != nil {
			return err
		}
	}
	if r.State != forge.Open {
		return nil
	}
	return markShown(ctx, p.Pool, r)
}

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (p *pass) writeComment(ctx context.Context, client *forge.Client, text func() string) error {
	r := p.r
	// An edit whose reply is lost may have been made, so until this one is known to be, the text is not known.
	r.Posted.Digest = ""
	if err := updateRow(ctx, p.Pool, r); err != nil {
		return err
	}
	var errEdit error
	if r.Posted.CommentID != 0 {
		errEdit = client.EditComment(ctx, r.Number, r.Posted.CommentID, text())
		if fault.CodeOf(errEdit) != fault.NotFound {
			return errEdit
		}
	}
	// A server may have died between writing the comment and storing its id.
	found, err := client.Comments(ctx, r.Number, p.mark())
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(found, func(c forge.Comment) bool { return c.ID == r.Posted.CommentID }):
		return errEdit // it is there, and the token may not edit it
	case r.Posted.CommentID != 0:
		r.Posted.CommentID, r.Posted.DeletedID = 0, r.Posted.CommentID
		return p.writeComment(ctx, client, text)
	case len(found) == 0:
		if found, err = p.addComment(ctx, client, text()); err != nil || len(found) == 1 {
			return err
		}
	}
	return p.keepOldest(ctx, client, found, text())
}

// addComment gives all that have the mark once it has written one. A call that had timed out may have got through.
func (p *pass) addComment(ctx context.Context, client *forge.Client, text string) ([]forge.Comment, error) {
	added, err := client.AddComment(ctx, p.r.Number, text)
	if err != nil {
		return nil, err
	}
	found, err := client.Comments(ctx, p.r.Number, p.mark())
	if err != nil || len(found) > 1 {
		return found, err
	}
	p.r.Posted.CommentID = added.ID
	return []forge.Comment{added}, nil
}

// keepOldest makes the first of some comments the request's, and deletes the others that are by the same author.
func (p *pass) keepOldest(ctx context.Context, client *forge.Client, found []forge.Comment, text string) error {
	for _, other := range found[1:] {
		if other.Author != found[0].Author {
			continue
		} else if err := client.DeleteComment(ctx, p.r.Number, other.ID); err != nil {
			return err
		}
	}
	p.r.Posted.CommentID = found[0].ID
	return client.EditComment(ctx, p.r.Number, found[0].ID, text)
}

func (p *pass) compose(ctx context.Context) (*comment.Comment, error) {
	r := p.r
	c := &comment.Comment{Headline: "Plan of " + short(r.Commit), Error: r.Error, URL: p.link("pull-requests", r.ID)}
	if r.Applies {
		c.Headline = "Merged as " + short(r.MergeCommit)
	}
	c.Notes = []string{r.Summary + "."}
	if r.OtherStacks > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf(
			"Stacks that it changes too, and that the webhook's user may not operate: %d.", r.OtherStacks))
	}
	if r.Status == AwaitingApproval {
		c.Notes = append(c.Notes, "An approver decides in cmpd: in the portal under Approvals, or with `cmpd approve`.")
	}
	for _, m := range p.membersOf(r.phase()) {
		result := m.result()
		stack := comment.Stack{
			Name: m.Stack, Result: strings.ToUpper(result[:1]) + result[1:] + ".", Note: m.Note,
			NeedsLook: m.Status.hasFailed() || m.Status == AwaitingApproval, URL: p.link("orders", m.Order),
		}
		if m.Order == "" {
			stack.Refusal = m.Error
		} else if m.Status != Running {
			var err error
			if stack.Order, err = p.Orders.Order(ctx, auth.Server, m.Order, 0); err != nil {
				return nil, err
			}
			if err := p.Orders.AddImpact(ctx, p.Pool, p.hook.Caller, stack.Order); err != nil {
				return nil, err
			}
		}
		c.Add(stack)
	}
	return c, nil
}

// short gives the start of a commit's hash.
func short(commit string) string {
	if !git.IsWholeHash(commit) {
		return "an unknown commit"
	}
	return commit[:10]
}
