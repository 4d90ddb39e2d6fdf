package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serve gives the environment of a client whose server is the handler.
func serve(t *testing.T, handler http.HandlerFunc) map[string]string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return map[string]string{"CMPD_URL": server.URL, "CMPD_TOKEN": "token", "HOME": t.TempDir()}
}

func TestARedirectedChangeIsNotTakenForDone(t *testing.T) {
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })["CMPD_URL"]
	env := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target+r.URL.Path, http.StatusMovedPermanently)
	})
	if code, said := run(t, env, "amend", "web1", "--protected"); code != 1 || !strings.Contains(said, "redirects to "+target+",") {
		t.Errorf("it exited %d: %s", code, said)
	}
}
