package terraform

import (
	"context"
	"regexp"
	"slices"

	"cmpd/internal/driver"
)

// A secret that a run makes is learnt from its state, and only then masked. Terraform writes that after each resource,
// but OpenTofu at most every 20 seconds. So there, what provisioners print has to wait for it.

var (
	// makesSecret matches the types that are taken to make one.
	makesSecret   = regexp.MustCompile(`^random_|password|secret|key|token|cert|credential`)
	ofProvisioner = regexp.MustCompile(`^[^\n]*?: \([a-z]+-exec\): `)
)

const maxWithheld = 100_000

// withholding is an observer that keeps provisioners' lines back from when a secret is made until the next state.
type withholding struct {
	driver.Observer
	// maker is the address of what has made one; empty if nothing has since the last state.
	maker string
	lines []driver.Event
	// hasState is set once the run has given a state.
	hasState bool
}

func (w *withholding) Events(ctx context.Context, events []driver.Event) error {
	maker, lines := w.maker, slices.Clip(w.lines)
	var passed []driver.Event
	for _, event := range events {
		if event.Phase == driver.Finished && event.Action != driver.Delete &&
			makesSecret.MatchString(typeAt(event.Address)) {
			maker = event.Address
		}
		if maker == "" || !ofProvisioner.MatchString(event.Text) {
			passed = append(passed, event)
			continue
		}
		if len(lines) == 0 {
			passed = append(passed, driver.Event{Text: "What provisioners print may quote a secret of " + maker +
				", so it follows once the engine has written its state."})
		}
		if len(lines) < maxWithheld {
			lines = append(lines, event)
		}
	}
	if err := w.Observer.Events(ctx, passed); err != nil {
		return err
	}
	w.maker, w.lines = maker, lines
	return nil
}

func (w *withholding) State(ctx context.Context, data []byte) error {
	if err := w.Observer.State(ctx, data); err != nil {
		return err
	}
	w.hasState = true
	w.release(ctx)
	return nil
}

// release does nothing without a state, as after a kill. Lines that can't be stored stay for the next try.
func (w *withholding) release(ctx context.Context) {
	if w.hasState && (len(w.lines) == 0 || w.Observer.Events(ctx, w.lines) == nil) {
		w.maker, w.lines = "", nil
	}
}
