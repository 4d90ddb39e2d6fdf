package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestAProcessIsKilledWhenItsPipeHangsUp(t *testing.T) {
	held, lifeline, errPipe := os.Pipe()
	cmd := exec.Command("sleep", "60")
	cmd.ExtraFiles = []*os.File{held}
	exited, err := Start(cmd)
	if err = errors.Join(errPipe, err); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(SignalOnHangUp(held, cmd.Process.Pid, syscall.SIGKILL), held.Close(), lifeline.Close()); err != nil {
		t.Fatal(err)
	}
	if end := fmt.Sprint(<-exited); end != "signal: killed" {
		t.Errorf("it ended with %s", end)
	}
}
