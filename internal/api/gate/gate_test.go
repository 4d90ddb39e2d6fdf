package gate

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cmpd/internal/platform/fault"
)

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	g, _ := New(Settings{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:1234", "192.0.2.9", "192.0.2.1"},
		{"10.0.0.1:1234", "192.0.2.9, 192.0.2.5, 10.0.0.2", "192.0.2.5"},
		{"10.0.0.1:1234", "nonsense", "10.0.0.1"},
	} {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.RemoteAddr = c.peer
		request.Header.Set("X-Forwarded-For", c.forwarded)
		if got := g.Source(request); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestASignInLeadsOnlyToThisServer(t *testing.T) {
	for next, want := range map[string]string{
		"/stacks?owner=ann": "/stacks?owner=ann", "//example.com": "/", `/\example.com`: "/",
		"/\t/example.com": "/", "https://example.com": "/",
	} {
		if got := LocalPath(next); got != want {
			t.Errorf("%q leads to %q", next, got)
		}
	}
}

func TestEachCallerHasARateOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newBuckets(1, "one user")
		for i := range 30 {
			if err := limit.take("ann"); err != nil {
				t.Fatalf("request %d gave %v", i, err)
			}
		}
		if err := limit.take("ann"); fault.CodeOf(err) != fault.Throttled {
			t.Errorf("one too many gave %v", err)
		}
		if err := limit.take("bob"); err != nil {
			t.Errorf("another user got %v", err)
		}
		time.Sleep(time.Second)
		if err := limit.take("ann"); err != nil {
			t.Errorf("after the wait it gave %v", err)
		}
	})
}

func TestTheCauseOfOurOwnFailureIsOnlyLogged(t *testing.T) {
	var log strings.Builder
	g, _ := New(Settings{Log: slog.New(slog.NewTextHandler(&log, nil))})
	status, told := g.Explain(t.Context(), errors.New("the disk is full"))
	if status != http.StatusInternalServerError || strings.Contains(told.Message, "disk") ||
		!strings.Contains(log.String(), "disk") {
		t.Errorf("it answers %d %q, and logs %q", status, told, log.String())
	}
}
