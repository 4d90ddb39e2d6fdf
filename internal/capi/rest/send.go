package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"cmpd/internal/capi"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

const (
	maxRedirects = 5
	maxDepth     = 100
	// maxQuoted is how much of a reply an error shows.
	maxQuoted  = 500
	firstPause = 250 * time.Millisecond
	maxPause   = 30 * time.Second
)

// endpoint is one method of one API.
type endpoint struct {
	service *Service
	api     *CloudAPI
	method  APIMethod
}

// outcome is how one attempt ended.
type outcome struct {
	response any
	err      error
	// unchanged is set if the service never got the request, or refused it.
	unchanged bool
	// transient is set if another attempt may fare better, after pause if the service asks for one.
	transient bool
	pause     time.Duration
}

func (e endpoint) run(ctx context.Context, call capi.Call) (any, error) {
	r, err := e.build(call)
	if err != nil {
		return nil, capi.Unchanged{Err: err}
	}
	if err := e.sign(ctx, r, call.Redactor); err != nil {
		return nil, capi.Unchanged{Err: err}
	}
	retries := 0
	if e.method.Safe {
		retries = *cmp.Or(e.method.Retries, new(defaultRetries))
	}
	unchanged := true
	for n := 0; ; n++ {
		// A request under way outlasts a cancellation: without its reply, nothing could undo it.
		o := e.attempt(context.WithoutCancel(ctx), r, call.Redactor)
		if o.err == nil {
			return o.response, nil
		}
		unchanged = unchanged && o.unchanged
		err := fmt.Errorf("%s %s of %s: %w", r.method, e.method.Path, e.api.Name, o.err)
		if o.transient && n < retries {
			pause := min(max(o.pause, firstPause<<n), maxPause)
			call.Log(fmt.Sprintf("%s. Trying again in %s.", err, pause))
			select {
			case <-time.After(pause):
				continue
			case <-ctx.Done():
			}
		}
		if unchanged {
			return nil, capi.Unchanged{Err: err}
		}
		return nil, err
	}
}

func (e endpoint) client() *http.Client {
	// On a connection that it has used before, net/http sends some requests again on its own.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}
	if e.api.CACertificate != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(e.api.CACertificate))
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

var errRedirect = errors.New("a redirect was not followed")

func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host):
		return fmt.Errorf("%w: it leads to another host, port or scheme", errRedirect)
	case next.Method != via[len(via)-1].Method && next.Response.StatusCode != http.StatusSeeOther:
		return fmt.Errorf("%w: it would turn the %s into a %s", errRedirect, first.Method, next.Method)
	case len(via) > maxRedirects:
		return fmt.Errorf("%w: there were %d before it", errRedirect, maxRedirects)
	}
	return nil
}

func (e endpoint) attempt(ctx context.Context, r request, redactor *seal.Redactor) outcome {
	timeout, _ := time.ParseDuration(cmp.Or(e.method.Timeout, e.api.Timeout, defaultTimeout))
	limit := *cmp.Or(e.method.MaxReplyBytes, e.api.MaxReplyBytes, new(defaultReplyBytes))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var connected atomic.Bool
	out, err := r.with(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil {
		return outcome{err: err, unchanged: true}
	}
	broken := func(err error) outcome {
		// A url.Error quotes the URL, which may hold a secret.
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("there was no whole reply within %s", timeout)
		}
		return outcome{err: err, unchanged: !connected.Load(), transient: !errors.Is(err, errRedirect)}
	}
	reply, err := e.client().Do(out)
	if err != nil {
		return broken(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1))
	if err != nil {
		return broken(err)
	}
	response, err := read(body, limit, reply.Header.Get("Content-Type"), redactor)
	status := reply.StatusCode
	if status/100 == 2 || slices.Contains(e.method.Accept, status) {
		return outcome{response: response, err: err}
	}
	said := jsonval.Shorten(jsonval.Text(response), maxQuoted)
	if err != nil {
		said = err.Error()
	}
	seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	return outcome{
		err: fmt.Errorf("the status is %d: %s", status, said),
		// After a redirect, the refusal may be of a later request than the one that did the work.
		unchanged: status/100 == 4 && reply.Request.Response == nil,
		transient: status/100 == 5 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout,
		pause:     time.Duration(seconds) * time.Second,
	}
}

// read gives a reply's JSON value, or else its text, redacted. An empty reply is an empty object.
func read(body []byte, limit int, contentType string, redactor *seal.Redactor) (any, error) {
	if len(body) > limit {
		return nil, fmt.Errorf("the reply is larger than %d bytes", limit)
	}
	if body = bytes.TrimSpace(body); len(body) == 0 {
		return map[string]any{}, nil
	}
	value, err := jsonval.Decode(body)
	switch {
	case err != nil && strings.Contains(contentType, "json"):
		return nil, errors.New("the reply says that it is JSON, and is not")
	case err != nil:
		value = strings.ToValidUTF8(string(body), "\ufffd")
	case jsonval.Depth(value) > maxDepth:
		return nil, fmt.Errorf("the reply is nested more than %d deep", maxDepth)
	}
	return redactor.Value(value), nil
}
