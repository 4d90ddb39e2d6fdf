// Package guard has users' template files read and evaluated in a child process, with limits on each file. What would
// take the server down then only makes its template a broken one. The server itself parses a version only once it has
// passed here.
package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/child"
	"cmpd/internal/platform/fault"
)

// Role is the role of the child process.
const Role = "templates"

// The limits. Those on memory and the processor are for each file.
const (
	maxMemory = 256 << 20
	maxStack  = 64 << 20
	maxCPU    = 3 * time.Second
	// maxRefused is how many files of one source may break them, since it is read again after each.
	maxRefused   = 5
	maxDiscovery = 5 * time.Minute
	maxTry       = time.Minute
)

// request asks for the templates of a source, or else tries one.
type request struct {
	Source *filetree.Tree `json:"source,omitempty"`
	// Refused says, by path, why some files are not to be read.
	Refused map[string]string `json:"refused,omitempty"`

	Engine string        `json:"engine,omitempty"`
	Path   string        `json:"path,omitempty"`
	Config driver.Config `json:"config,omitempty"`
}

// message is one line from the child. The last is empty.
type message struct {
	Entering string        `json:"entering,omitempty"`
	Found    *driver.Found `json:"found,omitempty"`
}

var children = child.NewPool(Role)

// Reader reads templates.
type Reader struct {
	Drivers driver.Set
	// InChild are the drivers that Serve is given. Any other, such as a test's, reads in this process.
	InChild driver.Set
}

func (r Reader) isInChild(engine string) bool { return slices.Contains(r.InChild.Engines(), engine) }

// Discover has each driver look for its templates in a source.
func (r Reader) Discover(ctx context.Context, source *filetree.Tree) ([]driver.Found, error) {
	asked := request{Source: source, Refused: map[string]string{}}
	all, err := ask(ctx, asked, maxDiscovery)
	for costly, ok := errors.AsType[TooCostly](err); ok; costly, ok = errors.AsType[TooCostly](err) {
		if len(asked.Refused) == maxRefused || asked.Refused[costly.file] != "" || costly.ofWhole {
			return nil, fault.New(fault.Invalid, "%s", costly)
		}
		asked.Refused[costly.file] = costly.reason
		all, err = ask(ctx, asked, maxDiscovery)
	}
	for _, d := range r.Drivers {
		if !r.isInChild(d.Engines()[0]) {
			all = append(all, d.Discover(source)...)
		}
	}
	return all, err
}

// Try is a TooCostly error unless a template is safe to describe in this process. It says nothing of its mistakes.
func (r Reader) Try(ctx context.Context, engine, path string, config driver.Config) error {
	if !r.isInChild(engine) {
		return nil
	}
	_, err := ask(ctx, request{Engine: engine, Path: path, Config: config}, maxTry)
	return err
}

// TooCostly is the error of a file that has broken a limit.
type TooCostly struct {
	file, reason string
	// ofWhole is set if it is only the one at which the time for all of them ran out.
	ofWhole bool
}

func (e TooCostly) Error() string { return e.file + ": " + e.reason }

var errTooLong = errors.New("it took too long")

func ask(ctx context.Context, asked request, timeLimit time.Duration) (all []driver.Found, err error) {
	c, err := children.Take()
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooLong)
	defer cancel()
	file := ""
	err = c.Converse(limited, func() error {
		if err := c.Send(asked); err != nil {
			return err
		}
		for {
			var m message
			if err := c.Receive(&m, 2*filetree.MaxBytes); err != nil || m == (message{}) {
				return err
			} else if m.Found != nil {
				all = append(all, *m.Found)
			} else {
				file = m.Entering
			}
		}
	})
	switch {
	case err == nil:
		c.Release()
		return all, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case file == "":
		return nil, fmt.Errorf("reading templates in a child process: %w", err)
	}
	return nil, TooCostly{file: file, reason: explain(err, timeLimit), ofWhole: errors.Is(err, errTooLong)}
}

func explain(cause error, timeLimit time.Duration) string {
	switch {
	case errors.Is(cause, child.ErrStack):
		return "it is nested too deep to be read"
	case errors.Is(cause, child.ErrMemory):
		return fmt.Sprintf("reading it takes more than %d MB of memory", maxMemory>>20)
	case errors.Is(cause, child.ErrCPU):
		return fmt.Sprintf("reading it takes more than %s", maxCPU)
	case errors.Is(cause, errTooLong):
		return fmt.Sprintf("reading it and the files before it takes more than %s", timeLimit)
	}
	return "it can't be read: " + cause.Error()
}
