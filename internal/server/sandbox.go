package server

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"cmpd/internal/doctor"
	"cmpd/internal/platform/sandbox"
)

// confine puts the machine's runs into the sandbox that the settings ask for, and gives that.
func (s *Server) confine(m *machine) (sandbox.Sandbox, error) {
	box, err := sandbox.New(s.settings.Sandbox, s.settings.EngineUser != "")
	if err != nil {
		return box, fmt.Errorf("--sandbox %s: %w", s.settings.Sandbox, err)
	}
	m.executor.Confine(box, s.settings.secretPaths()...)
	return box, nil
}

// startSandbox also says what holds.
func (s *Server) startSandbox(m *machine) error {
	box, err := s.confine(m)
	if err != nil {
		return err
	}
	if s.settings.Sandbox == sandbox.Off {
		s.log.Warn("the sandbox is off", "sandbox", sandbox.Off)
		return nil
	}
	// Only what exists can be hidden, and a login may be saved while a run goes on.
	if isInOwnFolder(s.settings.LoginDir) {
		_ = os.MkdirAll(s.settings.LoginDir, 0o700) // where this fails, so would a login
	}
	log := s.log.With("sandbox", s.settings.Sandbox, "with", box.String())
	gaps := box.Gaps()
	if len(gaps) == 0 {
		log.Info("runs are sandboxed")
	}
	for _, gap := range gaps {
		log.Warn("the sandbox has a gap", "gap", gap.Open, "mend", gap.Mend)
	}
	return nil
}

// isInOwnFolder reports whether the nearest folder above a path is this user's. Under sudo, the home may be another's.
func isInOwnFolder(path string) bool {
	for filepath.IsAbs(path) && filepath.Dir(path) != "/" {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil {
			return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
		}
	}
	return false
}

// examineSandbox confines the machine too, since the other checks start its engines.
func (s *Server) examineSandbox(m *machine) *doctor.Check {
	c := &doctor.Check{Name: "sandbox"}
	box, err := s.confine(m)
	switch {
	case err != nil:
		c.Find(err.Error(), "Mend that, or give --sandbox auto.")
	case s.settings.Sandbox == sandbox.Off:
		c.Warn("it is off, so a run can reach all that its user can", "Leave out --sandbox off.")
	default:
		if box.Confines() {
			c.Note("%s, with %s", s.settings.Sandbox, box)
		}
		for _, gap := range box.Gaps() {
			c.Warn(gap.Open, gap.Mend)
		}
	}
	return c
}

// namesSecretFile matches the settings of a database's address, in both its forms, whose value is such a file.
var namesSecretFile = regexp.MustCompile(`\b(?:sslkey|passfile|servicefile)\s*=\s*(?:'([^']*)'|([^\s&]+))`)

// secretPaths are those outside the data folder that no run may read or change.
func (s *Settings) secretPaths() []string {
	const unitSettings = "/etc/cmpd.env"
	paths := slices.Concat([]string{s.TLSKey, s.EngineMirrorKey, s.LoginDir, unitSettings}, s.UsualDataDirs)
	if s.DatabaseURL != "" {
		paths = append(paths, databaseSecrets(s.DatabaseURL)...)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	for i, path := range paths {
		paths[i], _ = filepath.Abs(path) // this has worked for the data folder
	}
	return paths
}

// databaseSecrets gives the files with which one signs in to an outside database.
func databaseSecrets(url string) []string {
	paths := []string{os.Getenv("PGSSLKEY"), os.Getenv("PGPASSFILE"), os.Getenv("PGSERVICEFILE")}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{".pgpass", ".pg_service.conf", ".postgresql/postgresql.key"} {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	for _, match := range namesSecretFile.FindAllStringSubmatch(url, -1) {
		paths = append(paths, match[1]+match[2])
	}
	// On its socket, PostgreSQL mostly takes the name of the system's user for proof.
	if config, err := pgconn.ParseConfig(url); err == nil {
		if network, socket := pgconn.NetworkAddress(config.Host, config.Port); network == "unix" {
			paths = append(paths, socket)
		}
	}
	return paths
}
