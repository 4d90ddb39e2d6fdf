package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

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

func TestCtrlCNeverBlamesTheServer(t *testing.T) {
	for line, want := range map[string]string{
		"get stacks":           "cmpd: interrupted\n",
		"amend web1 --group x": "cmpd: interrupted before the server answered, so it may or may not have done this\n",
		"destroy web1":         "no longer following order 7 (interrupted); it goes on",
		"drift web1 web2":      "Order 7 (web1): no longer following order 7 (interrupted); it goes on",
		"drift web1 web3":      "or cmpd cancel 7\ncmpd: interrupted\n",
		"apply -f -":           "cmpd: interrupted\n",
		"login --user dana":    "cmpd: interrupted\n",
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		interrupt := func() { cancel(errors.New("interrupt signal received")) }
		env := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				fmt.Fprint(w, `{"id": "x", "number": 7, "stack": "web1", "status": "running"}`)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			interrupt()
			<-r.Context().Done()
		})
		var said strings.Builder
		console := Console{In: waitingInput{interrupt, t.Context().Done()}, Out: &said, Err: &said, Env: func(name string) (string, bool) { return env[name], true }}
		if code := Run(ctx, console, strings.Fields(line)); code != 1 || !strings.Contains(said.String(), want) {
			t.Errorf("cmpd %s exited %d: %s", line, code, &said)
		}
	}
}

// waitingInput is a standard input at which somebody presses Ctrl-C, and types nothing.
type waitingInput struct {
	interrupt func()
	closed    <-chan struct{}
}

func (w waitingInput) Read([]byte) (int, error) {
	w.interrupt()
	<-w.closed
	return 0, io.EOF
}

func TestAFormIsATableAtATerminal(t *testing.T) {
	env := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"properties": {"size": {"type": "number"}}}`)
	})
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err := errors.Join(err, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	Run(t.Context(), Console{Out: terminal, Err: terminal, Env: func(name string) (string, bool) { return env[name], true }},
		[]string{"get", "form", "app"})
	if line, err := bufio.NewReader(screen).ReadString('\n'); !strings.HasPrefix(line, "VARIABLE  TYPE") {
		t.Errorf("it printed %q; %v", line, err)
	}
}
