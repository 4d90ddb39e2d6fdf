package supervisor_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/supervisor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

func TestTheEngineIsToldOfTheChosenProviderAndOfItsCrash(t *testing.T) {
	folder, aws := local.Folder(t.TempDir()), lockfile.Provider{Address: "h.io/hashicorp/aws", Version: "6.0.0"}
	program := filepath.Join(providers.InMirror(providers.InstalledDir(folder.Source()), aws), "terraform-provider-aws")
	script := "#!/bin/sh\necho 'panic: oh' >&2\n" +
		"echo \"1|6|unix|$PLUGIN_UNIX_SOCKET_DIR/socket|grpc|\"\nread never <&3\n"
	if err := fsutil.Write(program, []byte(script)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(program, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := attach.Choose(folder, folder.Source(), []lockfile.Provider{aws}); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder.Source())
	var output bytes.Buffer
	engine := &exec.Cmd{Stdout: &output, SysProcAttr: &syscall.SysProcAttr{}}
	end, err := supervisor.StartProvider(folder, local.Starter{}, engine, attach.Chosen(folder).Notes(), nil)
	end()
	env := strings.Join(engine.Env, "\n")
	if !strings.HasPrefix(env, `TF_REATTACH_PROVIDERS={"h.io/hashicorp/aws":{"Protocol":"grpc","ProtocolVersion":6,`) ||
		!strings.HasSuffix(env, `"Test":true,"Addr":{"Network":"unix","String":"../home/socket"}}}`) || err != nil {
		t.Errorf("the engine gets %s: %v", env, err)
	}
	if output.String() != "The provider crashed: oh\n" {
		t.Errorf("the output is %q", output.String())
	}
}
