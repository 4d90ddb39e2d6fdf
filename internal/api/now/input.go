package now

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fault"
)

// The limits of requests.
const (
	maxBody     = 4 << 20
	maxNesting  = 100
	bodyTimeout = 10 * time.Minute
)

// open reads what every route needs of a request.
func (c *call) open(w http.ResponseWriter) (err error) {
	accept := c.Header.Get("Accept")
	if strings.Contains(accept, "xml") && !strings.Contains(accept, "json") && !strings.Contains(accept, "/*") {
		return refusal(http.StatusNotAcceptable, "replies are JSON only")
	}
	// URL.Query would drop the pair that it can't read, and with it a filter.
	if c.params.values, err = url.ParseQuery(c.URL.RawQuery); err != nil {
		return fault.New(fault.Invalid, "the URL's parameters can't be read: %s", err)
	}
	if c.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	}
	return nil
}

// object reads the body.
func (c *call) object() (map[string]any, error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, c.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, fault.New(fault.TooLarge, "the request is larger than %d MB", maxBody>>20)
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "the request was cut short")
	}
	value, err := jsonval.Decode(textfile.Clean(data))
	object, isObject := value.(map[string]any)
	switch {
	case err != nil:
		return nil, fault.New(fault.Invalid, "the request is not JSON: %s", err)
	case !isObject:
		return nil, fault.New(fault.Invalid, "the request must be an object, and is %s", jsonval.Describe(value))
	case jsonval.Depth(value) > maxNesting:
		return nil, fault.New(fault.Invalid, "the request is nested more than %d deep", maxNesting)
	}
	return object, nil
}

// params are a URL's parameters. Each is taken out as it is read, so that done finds those that nothing heeded.
type params struct {
	values url.Values
	fault.Problems
}

// text is empty for a parameter that is left out. Clients send an empty one to mean the same.
func (p *params) text(name string) string {
	if len(p.values[name]) > 1 {
		p.Add(name, "this is given more than once")
	}
	defer p.values.Del(name)
	return p.values.Get(name)
}

func (p *params) required(name string) string {
	text := p.text(name)
	if text == "" {
		p.Add(name, "this is required")
	}
	return text
}

// flag ignores case, since Python's clients send True.
func (p *params) flag(name string) bool {
	text := strings.ToLower(p.text(name))
	if text != "" && text != "true" && text != "false" {
		p.Add(name, "this must be true or false")
	}
	return text == "true"
}

func (p *params) number(name string, least, otherwise int) int {
	text := p.text(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		p.Add(name, "this must be a whole number from %d to 2147483647", least)
	}
	return int(n)
}

// done reports what was wrong with the parameters, and those that were not read.
func (p *params) done() error {
	// These choose among an instance's domains and database replicas, of which cmpd has one.
	for _, name := range []string{
		"sysparm_query_no_domain", "sysparm_query_category", "sysparm_read_replica_category",
	} {
		p.values.Del(name)
	}
	for _, name := range defs.Keys(p.values) {
		p.Add(name, "this route has no such parameter")
	}
	return p.Err("the request is not valid")
}
