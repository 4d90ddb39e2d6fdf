package enterprise

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/format/jsonval"
)

const (
	callTimeout = 5 * time.Minute
	maxReply    = 512 << 20
)

// passingError is the failure of a call that may succeed when it is repeated.
type passingError struct {
	reason string
	// isBusy is set if the service has only put it off. It has then had no effect, and is repeated without limit.
	isBusy bool
	// wait is what the service has asked for; zero if nothing.
	wait time.Duration
}

func (e passingError) Error() string { return e.reason }

// transport stands between go-tfe and the network. It keeps the token to the service's own host, and makes a
// passingError of what go-tfe would repeat blindly or not at all.
type transport struct {
	next    http.RoundTripper
	service *url.URL
	// connecting is for go-tfe's first call, which has no context of its own.
	connecting context.Context
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if request.URL.Path == tfe.DefaultBasePath+tfe.PingEndpoint {
		ctx = t.connecting
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request = request.Clone(ctx)
	// Logs, uploads, plans and states are at URLs that the service names, and those carry their own signature.
	if originOf(request.URL) != originOf(t.service) {
		request.Header.Del("Authorization")
		if request.URL.Scheme != "https" && t.service.Scheme == "https" {
			return nil, fmt.Errorf("the service names %s without HTTPS", request.URL.Host)
		}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, passingError{reason: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch status := response.StatusCode; {
	case err != nil:
		return nil, passingError{reason: "the answer was cut short: " + err.Error()}
	case len(body) > maxReply:
		return nil, fmt.Errorf("the answer is larger than %d MB", maxReply>>20)
	case status == http.StatusTooManyRequests:
		return nil, passingError{reason: "the service limits the rate of calls", isBusy: true,
			wait: askedWait(response.Header)}
	case status >= http.StatusInternalServerError:
		return nil, passingError{reason: describeFailure(status, body)}
	case status/100 == 3 && request.Method != http.MethodGet:
		return nil, errors.New("the answer is a redirect: give the config provider the url that the service has now")
	}
	response.Body, response.Request = io.NopCloser(bytes.NewReader(body)), request
	return response, nil
}

func originOf(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port
}

func askedWait(header http.Header) time.Duration {
	seconds, err := strconv.ParseFloat(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("Retry-After")), 64)
	if err != nil || seconds <= 0 {
		return 0
	}
	return time.Duration(min(seconds, 60) * float64(time.Second))
}

func describeFailure(status int, body []byte) string {
	text := fmt.Sprintf("%d %s", status, http.StatusText(status))
	document, _ := jsonval.Decode(body) // a proxy's page says nothing more
	if detail := jsonval.Text(jsonval.At(document, "errors.0.detail")); detail != "" {
		text += ": " + jsonval.Shorten(detail, 500)
	}
	return text
}

// followReads lets a download be redirected, as those of plans and states are.
func followReads(_ *http.Request, earlier []*http.Request) error {
	if len(earlier) > 5 {
		return errors.New("there are too many redirects")
	}
	return nil
}
