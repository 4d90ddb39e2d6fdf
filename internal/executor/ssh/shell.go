package ssh

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"cmpd/internal/executor/ssh/host"
)

// maxGreeting is how much a login shell may print before a script's first word.
const maxGreeting = 1 << 20

// shell is a script that runs on the host, in cmpd's folder there.
type shell struct {
	session *ssh.Session
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	printed *tail
}

// startShell gives the script to sh on its standard input, so the login shell, whichever it is, has nothing to parse.
// The script has the function say. Nothing more may be sent before it has said something, or sh could read that too.
func startShell(client *ssh.Client, address Address, script string) (_ *shell, err error) {
	s := &shell{printed: &tail{}}
	if s.session, err = client.NewSession(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.session.Close()
		}
	}()
	s.session.Stderr = s.printed
	if s.stdin, err = s.session.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := s.session.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.stdout = bufio.NewReader(stdout)
	if err := s.session.Start("/bin/sh"); err != nil {
		return nil, err
	}
	parent := `"$HOME"/.local/share`
	if address.Folder != "" {
		parent = "'" + strings.ReplaceAll(address.Folder, "'", `'\''`) + "'"
	}
	// If this fails, the login shell has ended, and next says why.
	_, _ = fmt.Fprintf(s.stdin, `{
say() { printf '\n%s%%s\n' "$*"; }
dir=%s/cmpd-host
(umask 077 && mkdir -p "$dir/%s") && cd -P "$dir" || exit 1
[ -O . ] || { echo "$dir belongs to another user" >&2; exit 1; }
%s
exit
}
`, host.Marker, parent, host.CopiesDir, script)
	return s, nil
}

// next gives what the script says next. If it ends instead, that is a setupError with its last words.
func (s *shell) next() (string, error) {
	for size := 0; size < maxGreeting; {
		line, err := s.stdout.ReadSlice('\n')
		if said, ok := strings.CutPrefix(string(line), host.Marker); ok && err == nil {
			return strings.TrimSpace(said), nil
		}
		size += len(line)
		_, _ = s.printed.Write(line) // it never fails
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", s.whyEnded()
		}
	}
	return "", setupErrorf("its login shell has printed more than %d MB", maxGreeting>>20)
}

func (s *shell) whyEnded() error {
	err := s.session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); err != nil && (!ok || exit.Signal() != "") {
		return fmt.Errorf("the connection was lost: %w", err)
	}
	if words := s.printed.String(); words != "" {
		return setupError{errors.New(words)}
	}
	return setupErrorf("its shell has ended without a word")
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-400):]
	return len(p), nil
}

// String gives it on one line.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(t.text), "")), " ")
}
