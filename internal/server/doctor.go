package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/seal"
)

const mendDamage = "If the data is damaged, cmpd restore brings back a backup."

// Examine checks what a server with these settings depends on, whether or not it runs. It changes nothing.
func Examine(ctx context.Context, settings Settings, leastMB uint64, log *slog.Logger) ([]*doctor.Check, error) {
	if err := process.Supported(); err != nil {
		return nil, err
	}
	s := &Server{settings: settings, log: log}
	defer s.Stop()
	given, machine := s.examineSettings()
	if machine == nil {
		given.Skipped = "all other checks"
		return []*doctor.Check{given}, nil
	}
	disk := doctor.Disk(s.settings.DataDir, leastMB)
	database, schema, readable := s.examineDatabase(ctx)
	keyCheck, key := s.examineKey(ctx, schema, readable)
	checks := []*doctor.Check{given, disk, database, keyCheck, s.examineSandbox(machine)}
	if s.settings.Workers == 0 {
		engines := &doctor.Check{Name: "engines"}
		engines.Note("with --workers 0, no engine or provider is needed here")
		return append(checks, engines), ctx.Err()
	}
	var demands []terraform.Demand
	var skipped string
	if key != nil && schema == postgres.NewestSchema() {
		var err error
		if demands, err = s.demands(ctx, key, machine); err != nil {
			database.Find("its items and stacks can't be read: "+err.Error(),
				"See PostgreSQL's own log. "+mendDamage)
		}
	} else if schema > 0 || !readable {
		skipped = "what items and stacks need"
	}
	engines, providers := terraform.Examine(ctx, machine.terraform, demands)
	engines.Skipped, providers.Skipped = skipped, skipped
	return append(checks, engines, providers), ctx.Err()
}

// examineSettings gives no machine if the other checks can't go by these settings.
func (s *Server) examineSettings() (*doctor.Check, *machine) {
	const mend = "Correct that flag or its CMPD_… variable; see cmpd serve --help."
	c := &doctor.Check{Name: "settings"}
	if err := s.settings.check(); err != nil {
		c.Find(err.Error(), mend)
		return c, nil
	}
	machine, err := s.newMachine()
	if err != nil {
		c.Find(err.Error(), mend)
		return c, nil
	}
	if _, err := s.tlsConfig(); err != nil {
		c.Find(err.Error(), mend)
	}
	if name := s.settings.EngineUser; name != "" {
		if err := local.CheckUser(name); err != nil {
			c.Find(fmt.Sprintf("--engine-user %s: %s", name, err), mend)
		}
	}
	c.Note("the data folder is %s", s.settings.DataDir)
	return c, machine
}

// examineDatabase leaves the pool open. A database that is yet to be made is readable, with the schema 0.
func (s *Server) examineDatabase(ctx context.Context) (c *doctor.Check, schema int64, readable bool) {
	c = &doctor.Check{Name: "database"}
	connections, dir := s.settings.connections(), filepath.Join(s.settings.DataDir, privateDir)
	if s.settings.DatabaseURL != "" {
		if err := s.connect(ctx); err != nil {
			c.Find(err.Error(), "See that PostgreSQL 15 or later runs there and lets this machine in, "+
				"and check the user, password and name in --database-url.")
			return c, 0, false
		}
	} else if _, err := os.Stat(filepath.Join(dir, "data")); errors.Is(err, fs.ErrNotExist) {
		return c, 0, s.examineUnmade(c)
	} else if stopped, err := s.peek(ctx, dir); err != nil {
		c.Find(err.Error(),
			"Run doctor as the server's user, and see "+filepath.Join(dir, "postgres.log")+". "+mendDamage)
		return c, 0, false
	} else if stopped {
		c.Note("the private database is stopped, so a copy of it was checked")
		connections = 0
	}
	schema, readable = c.Database(ctx, s.pool, connections)
	return c, schema, readable
}

func (s *Server) examineUnmade(c *doctor.Check) (ok bool) {
	if _, err := os.Stat(filepath.Join(s.settings.DataDir, workerFile)); err == nil {
		c.Find("a server has run in this data folder, and there is no private database in it",
			"Give the server's --database-url. If it had none, its database is lost: "+
				"cmpd restore brings back a backup.")
	} else if err := postgres.CheckInstalled(); err != nil {
		c.Find(err.Error(),
			"Install PostgreSQL's server package, which need not be running, or use an outside database.")
	} else {
		c.Note("there is none yet; the first start makes a private one")
	}
	return c.Findings == nil
}

// peek connects to the private database or, if that is stopped, to a copy. It takes no lock, which would keep
// the server from starting.
func (s *Server) peek(ctx context.Context, dir string) (stopped bool, err error) {
	open, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	s.atStop(func() { open.Close() })
	s.settings.DatabaseURL = postgres.PrivateURL(open)
	if err = s.connect(ctx); !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ECONNREFUSED) {
		return false, err
	}
	empty, err := os.MkdirTemp("", "cmpd-doctor-")
	if err != nil {
		return true, err
	}
	s.atStop(func() { os.RemoveAll(empty) })
	copied, err := postgres.StartCopy(ctx, dir, empty, s.log)
	if err != nil {
		return true, err
	}
	s.atStop(copied.Stop)
	s.settings.DatabaseURL = copied.URL()
	return true, s.connect(ctx)
}

// examineKey gives the key if it opens the database.
func (s *Server) examineKey(ctx context.Context, schema int64, readable bool) (*doctor.Check, *seal.Key) {
	const mend = "Put the server's key in CMPD_SECRET_KEY, or in the data folder as " + keyFile +
		". A new key can't read what is stored."
	c := &doctor.Check{Name: "key"}
	given, source, err := s.givenKey()
	if err != nil {
		c.Find(err.Error(), mend)
		return c, nil
	}
	if s.keyOnDisk() && othersCanRead(source, s.settings.DataDir) {
		c.Find("other users can read "+source,
			"chmod 600 "+source+", and if they may have read it, run cmpd key rotate.")
	}
	if !readable {
		c.Skipped = "whether it is the database's"
		return c, nil
	}
	ring, err := keyring.Ring{}, keyring.ErrUnused
	if schema > 0 {
		ring, err = keyring.Load(ctx, s.pool)
	}
	var key *seal.Key
	if err == nil {
		key, err = s.findKey(ring, "the database")
	}
	switch unused := errors.Is(err, keyring.ErrUnused); {
	case unused && given == nil:
		c.Note("there is none yet; the first start makes %s", source)
	case unused:
		c.Note("the first start will take the key %s, from %s", given.ID(), source)
	case err != nil:
		c.Find(err.Error(), mend)
	default:
		c.Note("the key %s opens the database", key.ID())
	}
	return c, key
}

// othersCanRead reports whether the group or others may read a file, and may pass through its folder.
func othersCanRead(path, dir string) bool {
	file, err := os.Stat(path)
	if err != nil {
		return false
	}
	folder, err := os.Stat(dir)
	return err == nil && file.Mode()&(folder.Mode()<<2)&0o044 != 0
}
