package creds

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"cmpd/internal/platform/outbound"
)

// emptyPool takes no call.
type emptyPool struct{}

func (emptyPool) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestSilenceThroughAPoolIsNotBlamedOnSTSAlone(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	relay := func(outbound.Way) http.RoundTripper { return emptyPool{} }
	_, err := newTokenService("us-east-1", nil, relay).
		assumeWithToken(ctx, "token", "arn:aws:iam::123456789012:role/cmpd", "cmpd-test")
	if err == nil || !strings.Contains(err.Error(), "Check that the pool has an agent") {
		t.Errorf("the error does not point to the pool: %v", err)
	}
}
