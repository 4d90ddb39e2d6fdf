package now

import (
	"context"
	"net/http"
	"net/url"
	"path"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// This file has two routes that Ansible's modules call on their way to a record.

// listAttachments finds none, whatever its filter, since nothing in cmpd has any.
func (r *routes) listAttachments(_ context.Context, w http.ResponseWriter, _ *call) error {
	w.Header().Set("X-Total-Count", "0")
	return writeJSON(w, http.StatusOK, result[[]row]{[]row{}})
}

const tinyParameter = "sysparm_tiny"

// tinyURL gives what a client sends in place of a long URL's parameters. cmpd takes long URLs, so that is those
// parameters themselves, and nothing is stored.
func (r *routes) tinyURL(_ context.Context, w http.ResponseWriter, c *call) error {
	if err := c.params.done(); err != nil {
		return err
	}
	body, err := c.object()
	if err != nil {
		return err
	}
	long, err := url.Parse(jsonval.Text(body["url"]))
	if err != nil || long.RawQuery == "" {
		return fault.At("url", "this must be a URL with parameters")
	}
	tiny := path.Base(long.Path) + "_list.do?" + url.Values{tinyParameter: {long.RawQuery}}.Encode()
	return writeJSON(w, http.StatusCreated, result[string]{tiny})
}
