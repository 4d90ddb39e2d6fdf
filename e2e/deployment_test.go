package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

func TestTheImagesHealthCheckWorksWithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	command := regexp.MustCompile(`HEALTHCHECK CMD (.*)`).FindSubmatch(Must(os.ReadFile(InCheckout("Dockerfile"))))[1]
	for _, status := range []int{200, 503} {
		routes := http.NewServeMux()
		routes.Handle("/readyz", Answer(status, ""))
		plain := httptest.NewServer(routes)
		t.Cleanup(plain.Close)
		for _, server := range []*httptest.Server{plain, TLSServer(t, routes)} {
			check := exec.Command("sh", "-c", string(command))
			check.Env = []string{"PATH=" + os.Getenv("PATH"), fmt.Sprint("CMPD_LISTEN=:", server.Listener.Addr().(*net.TCPAddr).Port)}
			if err := check.Run(); (err == nil) != (status == 200) {
				t.Errorf("%s answered %d, and the check gave %v", server.URL, status, err)
			}
		}
	}
}

// startPgBouncer gives the URL of a database behind it.
func startPgBouncer(t *testing.T, mode string) string {
	database := Must(pgx.ParseConfig(pgtest.URL(t)))
	socketDir := Must(filepath.EvalSymlinks(database.Host))
	owner := Must(user.LookupId(fmt.Sprint(Must(os.Stat(socketDir)).Sys().(*syscall.Stat_t).Uid)))
	free := Must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	settings := Write(t, "ini", fmt.Sprintf("[databases]\ncmpd = host=%s port=%d dbname=%s user=%s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n",
		socketDir, database.Port, database.Database, database.User, port, mode))
	cmd := exec.Command(tool(t, "pgbouncer/usr/sbin/pgbouncer"), filepath.Join(settings, "ini"))
	cmd.Env = []string{"LD_LIBRARY_PATH=" + tool(t, "pgbouncer/lib")}
	if os.Getuid() == 0 {
		cmd.Args = append(cmd.Args, "--user", owner.Username) // it refuses to be root
	}
	exited := Must(process.Start(cmd))
	t.Cleanup(func() {
		NoErrors(t, cmd.Process.Kill())
		<-exited
	})
	Eventually(t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return len(exited) > 0 || err == nil && conn.Close() == nil
	})
	return fmt.Sprintf("postgres://cmpd@%s/cmpd?sslmode=disable", free.Addr())
}

func TestPgBouncerIsRefusedUnlessItKeepsSessions(t *testing.T) {
	t.Parallel()
	s := NewProcess(t, "--offline")
	s.DatabaseURL = startPgBouncer(t, "transaction")
	Equal(t, s.TryLaunch(), "false")
	Contains(t, s.Log(), "PgBouncer", "pool_mode = session")
	s.DatabaseURL = startPgBouncer(t, "session")
	s.Launch()
	s.Seed()
	s.Publish("it", Write(t, "main.tf", says("through it")))
	Equal(t, s.Said("it", "s"), "through it")
	s.Stop()
}
