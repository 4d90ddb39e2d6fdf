package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	. "cmpd/internal/server/servertest"
)

// verdict is what a tap does with a statement.
type verdict int

const (
	pass verdict = iota
	// cutAnswer lets the database run it, and ends the connection in place of the answer.
	cutAnswer
	// swallow keeps it from the database, and leaves the connection open.
	swallow
)

// tapDatabase gives a URL by which each statement passes judge first. A commit reads "commit after" and the
// statements of its transaction.
func tapDatabase(t *testing.T, databaseURL string, judge func(statement string) verdict) string {
	host := regexp.MustCompile(`host=(\S+) port=5432`)
	socket := filepath.Join(host.FindStringSubmatch(databaseURL)[1], ".s.PGSQL.5432")
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, socket, judge)
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return host.ReplaceAllString(databaseURL, "host=127.0.0.1 port="+port)
}

func relay(client net.Conn, socket string, judge func(string) verdict) {
	defer client.Close()
	database, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	var cut atomic.Bool
	go func() {
		defer database.Close()
		session := tappedSession{prepared: map[string]string{}}
		// A message is its type, which the first one lacks, its length, and its body.
		for header := make([]byte, 4); ; header = make([]byte, 5) {
			if _, err := io.ReadFull(client, header); err != nil {
				return
			}
			body := make([]byte, binary.BigEndian.Uint32(header[len(header)-4:])-4)
			if _, err := io.ReadFull(client, body); err != nil {
				return
			}
			if statement := session.statement(header[0], string(body)); statement != "" {
				switch judge(statement) {
				case swallow:
					continue
				case cutAnswer:
					cut.Store(true)
				}
			}
			if _, err := database.Write(append(header, body...)); err != nil {
				return
			}
		}
	}()
	for answer := make([]byte, 64<<10); ; {
		n, err := database.Read(answer)
		if cut.Load() {
			return
		}
		if _, failed := client.Write(answer[:n]); err != nil || failed != nil {
			return
		}
	}
}

type tappedSession struct {
	prepared map[string]string
	// recent holds the statements since the last begin.
	recent []string
}

// statement gives the SQL that a message runs, if it runs any.
func (s *tappedSession) statement(kind byte, body string) string {
	switch fields := strings.SplitN(body, "\x00", 3); {
	case kind == 'P':
		s.prepared[fields[0]] = fields[1]
	case kind == 'B':
		s.recent = append(s.recent, s.prepared[fields[1]])
		return s.prepared[fields[1]]
	case kind == 'Q' && strings.HasPrefix(body, "begin"):
		s.recent = nil
	case kind == 'Q' && strings.HasPrefix(body, "commit"):
		return "commit after " + strings.Join(s.recent, "; ")
	}
	return ""
}
