package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cmpd/internal/platform/fault"
)

// mostPages ends the reading of a list whose pages never do.
const mostPages = 100

// sentComment is a comment as any forge gives it. GitLab has an author where the others have a user.
type sentComment struct {
	ID           int64
	Body         string
	User, Author struct{ ID int64 }
}

func (c sentComment) comment() Comment {
	return Comment{ID: c.ID, Author: cmp.Or(c.User.ID, c.Author.ID)}
}

type commentBody struct {
	Body string `json:"body"`
}

// Comments lists those of a pull request that start with a text, the oldest first.
func (c *Client) Comments(ctx context.Context, number int, start string) (found []Comment, err error) {
	for page := 1; page <= mostPages; page++ {
		path := fmt.Sprintf(c.comments, number) + fmt.Sprintf("?per_page=100&page=%d", page)
		body, header, err := c.call(ctx, http.MethodGet, path, nil)
		if err != nil {
			return nil, err
		}
		var sent []sentComment
		if json.Unmarshal(body, &sent) != nil {
			return nil, errOtherReply
		}
		for _, comment := range sent {
			if strings.HasPrefix(comment.Body, start) {
				found = append(found, comment.comment())
			}
		}
		if !strings.Contains(header.Get("Link"), `rel="next"`) {
			slices.SortFunc(found, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
			return found, nil
		}
	}
	return nil, fault.New(fault.Unavailable, "the request has more than %d pages of comments", mostPages)
}

// AddComment writes a new one.
func (c *Client) AddComment(ctx context.Context, number int, text string) (Comment, error) {
	body, _, err := c.call(ctx, http.MethodPost, fmt.Sprintf(c.comments, number), commentBody{text})
	if err != nil {
		return Comment{}, err
	}
	var sent sentComment
	if json.Unmarshal(body, &sent) != nil || sent.ID == 0 {
		return Comment{}, errOtherReply
	}
	return sent.comment(), nil
}

// EditComment replaces the text of one.
func (c *Client) EditComment(ctx context.Context, number int, id int64, text string) error {
	_, _, err := c.call(ctx, c.editMethod, fmt.Sprintf(c.comment, number, id), commentBody{text})
	return err
}

// DeleteComment deletes one, unless it is gone already.
func (c *Client) DeleteComment(ctx context.Context, number int, id int64) error {
	_, _, err := c.call(ctx, http.MethodDelete, fmt.Sprintf(c.comment, number, id), nil)
	if fault.CodeOf(err) == fault.NotFound {
		return nil
	}
	return err
}
