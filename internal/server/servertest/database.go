package servertest

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
)

// Database gives a connection that ends with the test.
func (s *Server) Database() *pgx.Conn {
	conn := Must(pgx.Connect(s.T.Context(), s.DatabaseURL))
	s.T.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// Pool gives a pool that ends with the test.
func (s *Server) Pool() *pgxpool.Pool {
	pool := Must(pgxpool.New(s.T.Context(), s.DatabaseURL))
	s.T.Cleanup(pool.Close)
	return pool
}

// SQL runs a statement, which must succeed.
func (s *Server) SQL(statement string, args ...any) {
	s.T.Helper()
	if _, err := s.Database().Exec(s.T.Context(), statement, args...); err != nil {
		s.T.Fatal(err)
	}
}

// Column runs SQL that gives one column of text, or nothing.
func (s *Server) Column(sql string) string {
	db := Must(pgx.Connect(s.T.Context(), s.DatabaseURL))
	defer db.Close(s.T.Context())
	return strings.Join(Must(postgres.Column[string](s.T.Context(), db, sql)), "\n")
}

// Dump gives all that the database holds, as pg_dump writes it.
func (s *Server) Dump() string {
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		initdb = append(Must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb")), "initdb")[0]
	}
	out, err := exec.Command(filepath.Join(filepath.Dir(Must(filepath.EvalSymlinks(initdb))), "pg_dump"),
		s.DatabaseURL).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "COPY public.order_logs") {
		s.T.Fatalf("pg_dump: %v: %s", err, out)
	}
	return string(out)
}

// Hidden fails if a secret is in any reply so far, the server's log, a file that is left, or a dump of the database.
func (s *Server) Hidden(secrets ...string) {
	s.T.Helper()
	for _, order := range s.Get("/orders").List("items") {
		s.Get("/orders/" + order.Text("id"))
		s.OrderLog(order)
	}
	for _, path := range []string{"/stacks", "/cis", "/cis?retired=true", "/credentials", "/service-accounts",
		"/catalog-items"} {
		s.Get(path)
	}
	places := map[string]string{"a reply": s.Replies.String(), "the database": s.Dump()}
	_ = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == "providers" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(path)
		places[path] = string(data)
		return nil
	})
	for place, text := range places {
		for _, secret := range secrets {
			for _, spelling := range []string{secret, hex.EncodeToString([]byte(secret)),
				base64.RawStdEncoding.EncodeToString([]byte(secret))} {
				if i := strings.Index(text, spelling); i >= 0 {
					s.T.Errorf("%s is in %s: …%s", secret, place, text[max(0, i-200):i+len(spelling)])
				}
			}
		}
	}
}

// AuditLines gives the whole audit log, oldest first.
func (s *Server) AuditLines() string {
	return s.Column(`SELECT concat_ws('|', actor, source, action, target) FROM audit ORDER BY id`)
}

// Audited gives the actor and the action of each entry that the query finds, newest first.
func (s *Server) Audited(query string) string {
	s.T.Helper()
	var entries []string
	for _, entry := range s.Get("/audit?" + query).List("items") {
		entries = append(entries, entry.Text("actor")+" "+entry.Text("action"))
	}
	return strings.Join(entries, ", ")
}

// Key gives the key in the server's data folder.
func (s *Server) Key() string {
	return strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key")))))
}

// UseKey gives the server and the CLI a key in their environment.
func (s *Server) UseKey(key string) {
	s.Env, s.ClientEnv["CMPD_SECRET_KEY"] = []string{"CMPD_SECRET_KEY=" + key}, key
}

// Backup makes a backup, and gives its file.
func (s *Server) Backup() string {
	file := filepath.Join(s.T.TempDir(), "cmpd.backup")
	s.CLI(s.OnMachine("backup", file)...)
	return file
}
