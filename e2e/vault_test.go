package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

// vault is a real Vault in development mode, with KV version 2 at secret/.
type vault struct {
	t testing.TB
	// token is the root token.
	url, token string
	stop       func()
}

func startVault(t testing.TB) *vault {
	// Vault would announce port 0 as its address.
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	address, home := listener.Addr().String(), t.TempDir()
	v := &vault{t: t, url: "http://" + address, token: "canary-vault-root-token"}
	log := Must(os.Create(filepath.Join(home, "log")))
	defer log.Close()
	cmd := exec.Command(tool(t, "vault/bin/vault"), "server", "-dev", "-dev-no-store-token", "-dev-listen-address",
		address, "-dev-root-token-id", v.token)
	cmd.Env = []string{"HOME=" + home}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	_ = listener.Close()
	exited := Must(process.Start(cmd))
	v.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	t.Cleanup(v.stop)
	Eventually(t, "Vault is ready", func() bool {
		text := string(Must(os.ReadFile(log.Name())))
		if strings.Contains(text, "Error initializing") {
			t.Fatalf("Vault did not start:\n%s", text)
		}
		return strings.Contains(text, "Development mode should NOT")
	})
	return v
}

// call makes a request as root, such as "POST secret/data/app", which must succeed.
func (v *vault) call(spec string, body any) Value {
	v.t.Helper()
	method, path, _ := strings.Cut(spec, " ")
	request := Must(http.NewRequest(method, v.url+"/v1/"+path, strings.NewReader(jsonval.Text(body))))
	request.Header.Set("X-Vault-Token", v.token)
	reply := Must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	text := Must(io.ReadAll(reply.Body))
	if reply.StatusCode >= 300 {
		v.t.Fatalf("%s gave %d: %s", spec, reply.StatusCode, text)
	}
	decoded, _ := jsonval.Decode(text)
	return ValueOf(decoded)
}
