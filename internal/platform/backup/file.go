// Package backup writes the database to one file, brings it back,
// and pauses what was waiting in it until an admin resumes.
//
// The file is gzip, whose checksum and length show damage. In it are a line that names the format and a MIME boundary,
// then a part with the Header as JSON, then a part for each table in the text format of COPY. It holds no SQL.
package backup

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"strings"
	"time"

	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
)

const (
	magic  = "cmpd backup"
	format = "1"
)

// Header says what a backup holds.
type Header struct {
	// Version is that of the cmpd which wrote it.
	Version string       `json:"version"`
	Schema  int64        `json:"schema"`
	At      time.Time    `json:"at"`
	Keyring keyring.Ring `json:"keyring"`
	// Stacks counts the live ones.
	Stacks    int        `json:"stacks"`
	Orders    int        `json:"orders"`
	Tables    []table    `json:"tables"`
	Sequences []sequence `json:"sequences"`
}

type table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

type sequence struct {
	Name string `json:"name"`
	Last int64  `json:"last"`
}

// Summary is what was written or read.
type Summary struct {
	Header
	// Skipped has the tables that a restore left out, since they are not cmpd's.
	Skipped []string
}

// File is a backup that is being read, once, from its start to its end.
type File struct {
	Header
	content *bufio.Reader
	parts   *multipart.Reader
}

// stickyReader repeats its first error, which a bufio.Reader gives only once.
type stickyReader struct {
	io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.Reader.Read(p)
	}
	return n, s.err
}

// Open reads the header.
func Open(r io.Reader) (*File, error) {
	errOther := errors.New("this is not a file that cmpd backup wrote")
	unpacked, err := gzip.NewReader(r)
	switch {
	case errors.Is(err, gzip.ErrHeader):
		return nil, errOther
	case errors.Is(err, io.EOF):
		return nil, errors.New("the backup is empty")
	case err != nil:
		return nil, damage(err)
	}
	f := &File{content: bufio.NewReader(&stickyReader{Reader: unpacked})}
	line, _ := f.content.ReadSlice('\n')
	rest, ok := strings.CutPrefix(strings.TrimSpace(string(line)), magic+" ")
	version, boundary, _ := strings.Cut(rest, " ")
	if !ok {
		return nil, f.Blame(errOther)
	} else if version != format {
		return nil, f.Blame(fmt.Errorf("the backup has the format %q, which this cmpd does not know: use a newer cmpd",
			version))
	}
	f.parts = multipart.NewReader(f.content, boundary)
	part, err := f.parts.NextRawPart()
	if err != nil {
		return nil, f.Blame(damage(err))
	}
	if err := json.NewDecoder(io.LimitReader(part, 16<<20)).Decode(&f.Header); err != nil {
		return nil, f.Blame(damage(err))
	}
	if f.Schema > postgres.NewestSchema() {
		return nil, f.Blame(
			fmt.Errorf("the backup's schema is version %d and this cmpd knows up to %d: use cmpd %s or a newer one",
				f.Schema, postgres.NewestSchema(), f.Version))
	}
	return f, nil
}

func damage(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) || errors.Is(cause, io.EOF) {
		return errors.New("the backup is cut short")
	}
	return fmt.Errorf("the backup is damaged, or can't be read: %w", cause)
}

// Blame reads the rest of the file. If that shows damage, which can look like any other fault,
// it gives that in place of err.
func (f *File) Blame(err error) error {
	if _, cause := io.Copy(io.Discard, f.content); cause != nil {
		return damage(cause)
	}
	return err
}

// eachTable gives nil only if the whole file was sound.
func (f *File) eachTable(read func(t table, rows io.Reader) error) error {
	for _, t := range f.Tables {
		part, err := f.parts.NextRawPart()
		if err != nil {
			return f.Blame(damage(err))
		}
		rows := &stickyReader{Reader: part}
		if err := read(t, rows); errors.Is(rows.err, io.ErrUnexpectedEOF) {
			return damage(rows.err)
		} else if err != nil {
			return fmt.Errorf("restoring the table %s: %w", t.Name, err)
		}
	}
	// Only the closing boundary gives io.EOF itself; a cut gives it wrapped.
	if _, err := f.parts.NextRawPart(); err != io.EOF {
		return f.Blame(damage(errors.Join(err, errors.New("it does not end after its last table"))))
	}
	return f.Blame(nil)
}

// Check reads a backup to its end, and needs neither a database nor the key.
func Check(r io.Reader) (Summary, error) {
	f, err := Open(r)
	if err != nil {
		return Summary{}, err
	}
	err = f.eachTable(func(table, io.Reader) error { return nil })
	return Summary{Header: f.Header}, err
}
