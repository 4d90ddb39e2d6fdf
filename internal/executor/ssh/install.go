package ssh

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/platform/process"
)

// program is this build of cmpd, as a file in its folder on a host.
type program struct {
	path string
	size int64
}

var ownProgram = sync.OnceValues(func() (program, error) {
	file, err := os.Open(process.Self)
	if err != nil {
		return program{}, err
	}
	defer file.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	return program{fmt.Sprintf("%s/cmpd-%x", host.CopiesDir, digest.Sum(nil)[:16]), size}, err
})

// architectures has uname's names where they are not Go's.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// relay is cmpd on a host, ready to answer.
type relay struct {
	*shell
	version string
	// refusal is set if it is not this server's cmpd. It then serves the runs that are there, and starts none.
	refusal error
}

// installer gets cmpd going on a host.
type installer struct {
	client  *ssh.Client
	address Address
	version string
}

// startRelay takes a copy of this very build. Failing that, it takes cmpd on the host's PATH, or else an earlier copy.
func (i installer) startRelay() (relay, error) {
	own, err := ownProgram()
	if err != nil {
		return relay{}, fmt.Errorf("reading cmpd's own program: %w", err)
	}
	architecture, hasCopy, err := i.survey(own)
	if err != nil {
		return relay{}, err
	}
	started, whyNot := i.startCopy(own, architecture, hasCopy)
	if !isSetupError(whyNot) {
		return started, whyNot
	}
	if started, err = i.exec("cmpd"); isSetupError(err) {
		started, err = i.exec(`"$(ls -t ` + host.CopiesDir + `/cmpd-* | head -n 1)"`)
		started.refusal = whyNot
	} else if started.version != i.version {
		started.refusal = setupErrorf("%w. Its PATH has cmpd %.40s", whyNot, started.version)
	}
	if isSetupError(err) {
		return relay{}, whyNot
	}
	return started, err
}

// survey gives the host's architecture, and whether it has a whole copy of the program.
func (i installer) survey(own program) (architecture string, hasCopy bool, err error) {
	s, err := startShell(i.client, i.address,
		fmt.Sprintf(`say $(uname -sm) $([ -f %[1]s ] && touch %[1]s && wc -c <%[1]s || echo 0)`, own.path))
	if err != nil {
		return "", false, err
	}
	defer s.session.Close()
	said, err := s.next()
	if isSetupError(err) {
		return "", false, setupErrorf("cmpd needs /bin/sh and a folder of its own there: %w", err)
	} else if err != nil {
		return "", false, err
	}
	words := strings.Fields(said)
	if len(words) != 3 || words[0] != "Linux" {
		return "", false, setupErrorf("cmpd runs engines on Linux only, and the host says %.60q", said)
	}
	return cmp.Or(architectures[words[1]], words[1]), words[2] == strconv.FormatInt(own.size, 10), nil
}

func (i installer) startCopy(own program, architecture string, hasCopy bool) (relay, error) {
	if architecture != runtime.GOARCH {
		return relay{}, setupErrorf(
			"it is %.20s and this cmpd is for %s: put cmpd %s for %.20[1]s on the user's PATH there",
			architecture, runtime.GOARCH, i.version)
	}
	const otherFolder = "name another folder in the url, as in ssh://USER@HOST/var/lib/deploy"
	if !hasCopy {
		if err := i.upload(own); isSetupError(err) {
			return relay{}, setupErrorf("cmpd could not be copied there (%w): make room for %d MB, or %s",
				err, own.size>>20+1, otherFolder)
		} else if err != nil {
			return relay{}, err
		}
	}
	started, err := i.exec(own.path)
	if isSetupError(err) {
		err = setupErrorf("the copy of cmpd does not start there (%w): if its disk is mounted noexec, %s; "+
			"otherwise put a build of cmpd %s for that host on the user's PATH", err, otherFolder, i.version)
	}
	return started, err
}

// upload gives the copy its name only once it is whole, since another worker may be about to start it.
func (i installer) upload(own program) error {
	file, err := os.Open(process.Self)
	if err != nil {
		return err
	}
	defer file.Close()
	s, err := startShell(i.client, i.address, fmt.Sprintf(`part=%s/part-$$
trap 'rm -f $part' EXIT
trap exit HUP PIPE TERM
say send
cat >$part && [ $(wc -c <$part) = %d ] && chmod 700 $part || exit 1
sync $part 2>/dev/null
mv -f $part %s && say done`, host.CopiesDir, own.size, own.path))
	if err != nil {
		return err
	}
	defer s.session.Close()
	if _, err := s.next(); err != nil {
		return err
	}
	_, _ = io.Copy(s.stdin, file) // the script finds a copy that is cut short, and says why
	s.stdin.Close()
	_, err = s.next()
	return err
}

// exec starts a program as the relay. The argument is shell text.
func (i installer) exec(program string) (relay, error) {
	s, err := startShell(i.client, i.address,
		fmt.Sprintf("export %s=%s\nexec %s", process.RoleVariable, host.RelayRole, program))
	if err != nil {
		return relay{}, err
	}
	version, err := s.next()
	if err != nil {
		s.session.Close()
	}
	return relay{shell: s, version: version}, err
}
