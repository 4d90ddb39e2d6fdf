package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const defaultURL = "http://127.0.0.1:8080"

// client calls a server's REST API.
type client struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func normalURL(address string) string {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if address != "" && !strings.Contains(address, "://") {
		return "http://" + address
	}
	return address
}

// connect takes the environment first, then what login saved. A saved token goes to its own server only.
func connect(console Console) (client, error) {
	saved, err := readLogin(console)
	c := client{
		URL:   cmp.Or(normalURL(console.env("CMPD_URL")), saved.URL, defaultURL),
		Token: strings.TrimSpace(console.env("CMPD_TOKEN")),
	}
	if c.Token == "" && c.URL == saved.URL {
		c.Token = saved.Token
	}
	if c.Token == "" {
		// A login file that can't be read matters only where the environment has no token.
		if err != nil {
			return c, err
		}
		return c, fmt.Errorf("there is no token for %s: run cmpd login, or set CMPD_TOKEN", c.URL)
	}
	return c, nil
}

// withClient connects before it runs a command.
func withClient(
	console Console, run func(cmd *cobra.Command, c client, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(console)
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// route joins the parts of a path, each escaped.
func route(parts ...string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + url.PathEscape(part))
	}
	return path.String()
}

// refusal is a server's error reply.
type refusal struct{ api.Problem }

func (r *refusal) Error() string {
	lines := []string{r.Detail}
	for _, field := range r.Errors {
		if field.Message != r.Detail {
			lines = append(lines, "  "+strings.TrimPrefix(field.Location+": "+field.Message, ": "))
		}
	}
	return strings.Join(lines, "\n") + advice(r.Command)
}

// advice gives the line that follows a server's message with the command for it, if there is one.
func advice(command string) string {
	if command == "" {
		return ""
	}
	return "\nTo do that: " + command
}

// noRedirects keeps a change from passing for done: after a 301 or 302, Go would send a DELETE again as a GET.
var noRedirects = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// open sends a request, and gives a successful reply's body. A body that is not bytes is sent as JSON.
func (c client) open(ctx context.Context, method, path string, body any, header http.Header) (io.ReadCloser, error) {
	data, isArchive := body.([]byte)
	if body != nil && !isArchive {
		data = []byte(jsonval.Text(body))
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+api.Prefix+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	if isArchive {
		request.Header.Set("Content-Type", "application/gzip")
	}
	response, err := noRedirects.Do(request)
	switch {
	case err != nil && ctx.Err() != nil && method != http.MethodGet:
		return nil, fmt.Errorf("%w before the server answered, so it may or may not have done this", errInterrupted)
	case err != nil && ctx.Err() != nil:
		return nil, errInterrupted
	case err != nil:
		return nil, fmt.Errorf("no answer from %s; is cmpd serve running there? %w", c.URL, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem refusal
	if to, err := response.Location(); err == nil && response.StatusCode < http.StatusBadRequest {
		problem.Detail = fmt.Sprintf("%s redirects to %s://%s, and redirects are not followed: "+
			"give the server's own address to cmpd login, or in CMPD_URL",
			c.URL, to.Scheme, to.Host)
	} else if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Detail == "" {
		problem.Detail = fmt.Sprintf("%s answered %s", c.URL, response.Status)
	}
	problem.Status = response.StatusCode
	return nil, &problem
}

// call sends a request, and reads its JSON reply into what into points to, if that is not nil.
func (c client) call(ctx context.Context, method, path string, body, into any) error {
	return c.callWith(ctx, method, path, body, nil, into)
}

func (c client) callWith(ctx context.Context, method, path string, body any, header http.Header, into any) error {
	reply, err := c.open(ctx, method, path, body, header)
	if err != nil {
		return err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil || into == nil {
		return err
	}
	if err := jsonval.Unmarshal(data, into); err != nil {
		return fmt.Errorf("the reply from %s is not cmpd's: %w", c.URL, err)
	}
	return nil
}

func (c client) get(ctx context.Context, path string, into any) error {
	return c.call(ctx, http.MethodGet, path, nil, into)
}

// list reads a list to its end, or up to limit items if that is not 0.
func (c client) list(ctx context.Context, path string, query url.Values, limit int) ([]json.RawMessage, error) {
	return listAs[json.RawMessage](ctx, c, path, query, limit)
}

// listAs is list for items of a known type.
func listAs[T any](ctx context.Context, c client, path string, query url.Values, limit int) ([]T, error) {
	all := []T{}
	query.Set("limit", fmt.Sprint(min(cmp.Or(limit, 1000), 1000)))
	for {
		var part postgres.List[T]
		if err := c.get(ctx, path+"?"+query.Encode(), &part); err != nil {
			return nil, err
		}
		if all = append(all, part.Items...); limit > 0 && len(all) >= limit {
			return all[:limit], nil
		}
		if part.Next == "" {
			return all, nil
		}
		query.Set("cursor", part.Next)
	}
}

// problems gives the bad fields of a refusal.
func problems(err error) []fault.Problem {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.Errors
	}
	return nil
}

func isNotFound(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Status == http.StatusNotFound
}
