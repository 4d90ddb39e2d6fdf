package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/process"
)

// inherited is the server's folder as its programs see it. They get it as an open file, because
// their user may not pass through its parents, and because a socket's path has only about 100 bytes.
const inherited = "/proc/self/fd/3"

var usualSettings = []string{
	"listen_addresses=", "max_connections=300", "jit=off", "log_checkpoints=off", "log_error_verbosity=terse",
	// By default this memory is in /dev/shm, where a template that runs as the same user could read and change it.
	"dynamic_shared_memory_type=mmap",
}

// Private is a PostgreSQL server of our own, on a Unix socket only.
type Private struct {
	dir      *os.File
	bin      string
	settings []string
	as       identity
	stop     context.CancelFunc
	halted   chan struct{}
}

// StartPrivate starts the server in dir, making it if need be. The caller makes sure that no other cmpd uses dir.
// Settings, as NAME=VALUE, take the place of the usual ones.
func StartPrivate(ctx context.Context, dir string, log *slog.Logger, settings ...string) (*Private, error) {
	p := &Private{settings: slices.Concat(usualSettings, settings), halted: make(chan struct{})}
	if err := p.prepare(dir); err != nil {
		p.dir.Close()
		return nil, fmt.Errorf("preparing the private PostgreSQL: %w", err)
	}
	server, exited, err := p.launch(ctx)
	if err != nil {
		p.dir.Close()
		return nil, fmt.Errorf("starting the private PostgreSQL: %w", err)
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go p.keepRunning(ctx, server, exited, log)
	return p, nil
}

// URL reaches the server from this process.
func (p *Private) URL() string { return PrivateURL(p.dir) }

// PrivateURL reaches the server that runs in a folder, for as long as that is open.
func PrivateURL(dir *os.File) string {
	return fmt.Sprintf("host=/proc/self/fd/%d port=5432 user=cmpd dbname=postgres sslmode=disable", dir.Fd())
}

// Stop shuts the server down, and waits for it.
func (p *Private) Stop() {
	p.stop()
	<-p.halted
	p.dir.Close()
}

func (p *Private) path(names ...string) string {
	return filepath.Join(append([]string{p.dir.Name()}, names...)...)
}

func (p *Private) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{p.dir}
	// A group of its own keeps Ctrl-C from stopping it before cmpd has saved its last state.
	cmd.SysProcAttr = process.Tied(p.as.attributes(), syscall.SIGINT)
	return cmd
}

func (p *Private) prepare(dir string) (err error) {
	if err = os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if p.dir, err = os.Open(dir); err != nil {
		return err
	}
	major, _ := os.ReadFile(p.path("data", "PG_VERSION"))
	if p.bin, err = findBinaries(strings.TrimSpace(string(major))); err != nil {
		return err
	}
	if p.as, err = chooseIdentity(p.bin); err != nil {
		return err
	}
	if err = p.as.own(dir); err != nil {
		return err
	}
	if len(major) > 0 {
		return nil // the database exists
	}
	// It is made under another name, so that a crash can't leave half a database.
	if err = os.RemoveAll(p.path("new")); err != nil {
		return err
	}
	out, err := p.command("initdb", "--pgdata", inherited+"/new", "--username", "cmpd", "--auth", "trust",
		"--encoding", "UTF8", "--locale", "C", "--data-checksums").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	return durable.Rename(p.path("new"), p.path("data"))
}

// clearLeftovers waits for a server whose cmpd was killed, and removes its lock files, whose
// process ids may by now be another program's.
func (p *Private) clearLeftovers() {
	process.End(p.path("data"), func(info process.Info) bool { return info.Name == "postgres" }, 30*time.Second)
	os.Remove(p.path("data", "postmaster.pid"))
	os.Remove(p.path(".s.PGSQL.5432.lock"))
}

func (p *Private) launch(ctx context.Context) (*os.Process, <-chan error, error) {
	p.clearLeftovers()
	logFile, err := os.OpenFile(p.path("postgres.log"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer logFile.Close()
	cmd := p.command("postgres", "-D", inherited+"/data", "-k", inherited)
	for _, setting := range p.settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	cmd.Stdout, cmd.Stderr = logFile, logFile
	exited, err := process.Start(cmd)
	if err != nil {
		return nil, nil, err
	}
	for {
		if conn, err := pgx.Connect(ctx, p.URL()); err == nil {
			conn.Close(ctx)
			return cmd.Process, exited, nil
		}
		select {
		case err := <-exited:
			said, _ := os.ReadFile(logFile.Name())
			return nil, nil, errors.Join(err, errors.New(strings.TrimSpace(string(said))))
		case <-ctx.Done():
			shutDown(cmd.Process, exited)
			return nil, nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func shutDown(server *os.Process, exited <-chan error) {
	_ = server.Signal(syscall.SIGINT)
	<-exited
}

// keepRunning starts the server again whenever it dies, until ctx ends.
func (p *Private) keepRunning(ctx context.Context, server *os.Process, exited <-chan error, log *slog.Logger) {
	defer close(p.halted)
	for {
		select {
		case <-ctx.Done():
			shutDown(server, exited)
			return
		case err := <-exited:
			for {
				log.Error("the private PostgreSQL is down; starting it again", "error", err)
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Second):
				}
				if server, exited, err = p.launch(ctx); err == nil {
					break
				}
			}
		}
	}
}
