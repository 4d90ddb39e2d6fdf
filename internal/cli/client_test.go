package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres"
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

func TestOnlyItsOwnerCanReadASavedLogin(t *testing.T) {
	env := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	path := filepath.Join(env["HOME"], ".config", "cmpd", "login.json")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	if code, said := run(t, env, "login"); code != 0 {
		t.Fatal(said)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestCSVIsRefusedBeforeAnythingChanges(t *testing.T) {
	env := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) })
	for _, line := range []string{"token create --user ci", "cancel 12", "approve 12", "reject 12", "destroy web1"} {
		if code, said := run(t, env, strings.Fields(line+" -o csv")...); code != 1 || said != "cmpd: -o csv is for lists\n" {
			t.Errorf("cmpd %s exited %d: %s", line, code, said)
		}
	}
}

func TestAListIsPrintedToItsEnd(t *testing.T) {
	env := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("cursor") == "" {
			fmt.Fprint(w, `{"items": [{"id": "a"}], "next": "more"}`)
		} else {
			fmt.Fprint(w, `{"items": [{"id": "b"}]}`)
		}
	})
	for _, line := range []string{"token list --user ci", "get relations " + postgres.NewID()} {
		if _, said := run(t, env, strings.Fields(line+" -o csv")...); said != "id\na\nb\n" {
			t.Errorf("cmpd %s printed %q", line, said)
		}
	}
}
