package now

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agext/levenshtein"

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
	c.params.values, err = url.ParseQuery(c.URL.RawQuery)
	if long := c.params.text(tinyParameter); err == nil && long != "" {
		c.URL.RawQuery = long + "&" + c.params.values.Encode()
		c.params.values, err = url.ParseQuery(c.URL.RawQuery)
		if err == nil && !strings.Contains(long, "=") {
			err = errors.New(tinyParameter + " is not one that cmpd gave")
		}
	}
	if err != nil {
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

const idempotencyHeader = "Idempotency-Key"

func (c *call) idempotencyKey() string {
	key := c.Header.Get(idempotencyHeader)
	if len(key) > 255 {
		c.params.Add(idempotencyHeader, "this may have 255 characters")
	}
	return key
}

// narrows reports whether a sysparm_ parameter, on a route that heeded it, would leave out records. It goes by the
// name, and takes in misspellings of sysparm_query.
func narrows(name string) bool {
	switch name = strings.ToLower(strings.TrimPrefix(name, "sysparm_")); name {
	case "query_no_domain", "query_category":
		return false // these choose among an instance's domains and database replicas, of which cmpd has one
	case "text", "search", "catalog", "category", "type", "group_by", "having",
		"sys_id", "id", "additional_qual", "tiny":
		return true
	}
	return strings.Contains(name, "query") || strings.Contains(name, "filter") ||
		levenshtein.Distance(name, "query", nil) <= 2
}

// done reports what was wrong with the parameters, and those that were not read. As in ServiceNow, a route ignores the
// sysparm_ parameters of others, since clients send the same ones everywhere. But no filter is ever dropped.
func (p *params) done() error {
	for _, name := range defs.Keys(p.values) {
		if !strings.HasPrefix(name, "sysparm_") {
			p.Add(name, "this route has no such parameter")
		} else if narrows(name) && strings.Join(p.values[name], "") != "" {
			p.Add(name, "this route has no such filter, and to ignore it would widen the result")
		}
	}
	return p.Err("the request is not valid")
}
