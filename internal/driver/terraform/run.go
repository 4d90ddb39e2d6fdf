package terraform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/enterprise"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
)

// handle names a run, and has what it takes to store its state.
type handle struct {
	executor.Handle
	Sensitive tfstate.Sensitive `json:"sensitive,omitempty"`
	// SavesSeldom is set for an engine that does not write its state after each resource.
	SavesSeldom bool `json:"saves_seldom,omitempty"`

	// wasResumed is set if another worker has read the run's start.
	wasResumed bool
}

// observe wraps the observer of an apply that began with a state. The function is to be called at the run's end.
func (h handle) observe(
	observer driver.Observer, first []byte,
) (driver.Observer, func(context.Context, driver.Ending)) {
	observer = marking{observer, h.Sensitive}
	held := &withholding{Observer: observer, first: first}
	if h.wasResumed {
		held.makers = []string{"a resource from before the run was taken up"}
	}
	if h.SavesSeldom {
		observer = held
	}
	return observer, held.end
}

// marking passes on each state with the marks that its engine has left out.
type marking struct {
	driver.Observer
	sensitive tfstate.Sensitive
}

func (m marking) State(ctx context.Context, state []byte) error {
	return m.Observer.State(ctx, m.sensitive.Mark(state))
}

// Recover reads what the executor still has of the run.
func (d Driver) Recover(ctx context.Context, run driver.Run, observer driver.Observer) (driver.Ending, error) {
	if enterprise.IsHandle(run.Handle) {
		return driver.GoesOn, nil // only its step has the token to ask with
	}
	var h handle
	if err := json.Unmarshal(run.Handle, &h); err != nil {
		return driver.Unread, fmt.Errorf("reading the run's handle: %w", err)
	}
	observer, end := h.observe(observer, nil)
	ending, err := d.follower(driver.Request{Place: run.Place}, observer).Recover(ctx, run)
	end(ctx, ending)
	return ending, err
}

// Resume follows a run on another machine from where an earlier worker has left it.
func (d Driver) Resume(ctx context.Context, request driver.Request, run driver.Run, observer driver.Observer) error {
	if enterprise.IsHandle(run.Handle) {
		return d.resumeInService(ctx, request, run, observer)
	}
	var h handle
	if err := json.Unmarshal(run.Handle, &h); err != nil {
		return fmt.Errorf("reading the run's handle: %w", err)
	}
	h.wasResumed, request.Place = true, run.Place
	return h.apply(ctx, request, observer, func(observer driver.Observer) (executor.Result, error) {
		return d.follower(request, observer).Resume(ctx, run, request.State)
	})
}

// cutShort matches the words for an engine or a provider that was stopped, by whomever, in the middle of a call.
var cutShort = regexp.MustCompile(`Plugin did not respond|Request cancelled|execution halted|context canceled|signal: `)

// apply does what surrounds the following of a run that changes its stack.
func (h handle) apply(
	ctx context.Context, request driver.Request, observer driver.Observer,
	follow func(driver.Observer) (executor.Result, error),
) error {
	observer, end := h.observe(observer, request.State)
	result, err := follow(observer)
	end(ctx, driver.EndingOf(err))
	archive, isPacked := result.Artifacts[tfspec.KeptFiles]
	files := keptFiles{request.Template.Version, archive}.encode()
	if isPacked && request.KeepFiles != nil && !bytes.Equal(files, request.Files) {
		err = errors.Join(err, request.KeepFiles(context.WithoutCancel(ctx), files))
	}
	if err != nil && driver.EndingOf(err) == driver.RanToEnd && cutShort.MatchString(err.Error()) {
		return driver.RunError{Ending: driver.CutShort, Err: err}
	}
	return err
}

func (d Driver) follower(request driver.Request, observer driver.Observer) executor.Follower {
	follower := d.places.Follower(request.Place, observer)
	follower.Parse = parserFor(request, parseEvent)
	follower.Explain, follower.SecretFiles = explain, request.SecretFiles
	follower.CheckLock = request.CheckLock
	return follower
}

// explain gives a failure the engine's own words, where the executor has only the exit status.
func explain(failed executor.FailedRun) error {
	switch {
	case failed.Cause == executor.NoRoom:
		return errors.New(strings.Join(append([]string{failed.Message}, failed.Errors...), "\n\n"))
	case failed.Cause != executor.EngineFailed:
		return failed
	case len(failed.Errors) > 0:
		return errors.New(strings.TrimPrefix(strings.Join(failed.Errors, "\n\n"), "Error: "))
	}
	// The supervisor's words follow its own exit status. The last lines of an engine that was killed explain nothing.
	if _, words, found := strings.Cut(failed.Message, "\n"); found && strings.Contains(words, "signal: ") {
		return errors.New(strings.TrimSpace(words))
	}
	return fmt.Errorf("%s\n%s", failed.Message, strings.Join(failed.LastLines, "\n"))
}

func handleOf(request driver.Request) executor.Handle {
	return executor.Handle{StackID: request.WorkID(), OrderID: request.OrderID}
}

// newSpec fills in what every run of a request has. Any of them may be the first on its machine, and have to run init.
func (d Driver) newSpec(
	request driver.Request, command string, settings tfspec.Settings, secrets tfspec.Secrets,
) (spec executor.Spec, err error) {
	spec = executor.Spec{
		Handle: handleOf(request), Engine: request.Settings.Engine, Command: command,
		Files: executor.Files{Version: request.Template.Version}, Limits: d.limits,
	}
	if spec.Settings, err = jsonval.Marshal(settings); err != nil {
		return spec, fmt.Errorf("encoding the run's settings: %w", err)
	}
	secrets.SourceAuth = request.SourceAuth
	if spec.Secrets, err = jsonval.Marshal(secrets); err != nil {
		return spec, fmt.Errorf("encoding the run's secrets: %w", err)
	}
	return spec, nil
}

// run runs a spec to its end. It loads the template's files only if the executor asks for them.
func run(
	ctx context.Context, follower executor.Follower, spec executor.Spec, request driver.Request,
) (executor.Result, error) {
	result, err := follower.Run(ctx, spec)
	if result.Cause() != executor.NeedsFiles {
		return result, err
	}
	template := request.Template
	variant := variantOf(spec.Engine, networkOf(request.Place), template, request.Variables)
	if spec.Files.Source, err = template.Source.Files(ctx); err != nil {
		return result, fmt.Errorf("unpacking the template: %w", err)
	}
	runWithDownloads := func() (result executor.Result, err error) {
		if template.Downloads {
			if spec.Files.Downloads, err = template.Source.Downloads(ctx, variant); err != nil {
				return result, err
			}
		}
		return follower.Run(ctx, spec)
	}
	result, err = runWithDownloads()
	if result.Cause() != executor.NeedsFiles || result.Downloads == nil {
		return result, err
	}
	// What is stored is what runs, and another worker may have been first to store its own.
	origins := movableOrigins(template, result.Downloads)
	if err := template.Source.KeepDownloads(ctx, variant, result.Downloads, origins); err != nil {
		return result, fmt.Errorf("storing the template's modules: %w", err)
	}
	return runWithDownloads()
}
