package servertest

import (
	"bytes"
	"maps"
	"strings"

	"cmpd/internal/cli"
	"cmpd/internal/platform/process"
)

// Run runs the CLI, and gives its standard output, its standard error and its exit code.
func (s *Server) Run(stdin string, args ...string) (stdout, stderr string, code int) {
	env := map[string]string{"CMPD_URL": s.URL, "CMPD_TOKEN": Token, "HOME": s.Dir}
	maps.Copy(env, s.ClientEnv)
	var out, errOut bytes.Buffer
	console := cli.Console{In: strings.NewReader(stdin), Out: &out, Err: &errOut, Env: lookUpIn(env)}
	console.Environ = process.Environ(process.PassedOn(), env)
	code = cli.Run(s.T.Context(), console, args)
	s.Replies.add(out.String() + errOut.String())
	return out.String(), errOut.String(), code
}

// CLI runs a command that must succeed, and gives its standard output.
func (s *Server) CLI(args ...string) string {
	s.T.Helper()
	out, errOut, code := s.Run("", args...)
	if code != 0 {
		s.T.Fatalf("cmpd %s exited %d:\n%s%s", strings.Join(args, " "), code, out, errOut)
	}
	return out
}

// CLIFails runs a command that must exit 1, and gives its standard error.
func (s *Server) CLIFails(args ...string) string {
	s.T.Helper()
	out, errOut, code := s.Run("", args...)
	if code != 1 {
		s.T.Fatalf("cmpd %s exited %d, want 1:\n%s%s", strings.Join(args, " "), code, out, errOut)
	}
	return errOut
}

// OnMachine adds the flags by which a command finds this server's database and key.
func (s *Server) OnMachine(args ...string) []string {
	return append(args, "--data-dir", s.DataDir(), "--database-url", s.DatabaseURL)
}
