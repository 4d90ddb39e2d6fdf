package terraform

import (
	"context"
	"regexp"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

// A secret that a run makes is learnt from its state, and only then masked. Terraform writes that after each resource,
// but OpenTofu at most every 20 seconds. So there, what provisioners print has to wait for it.

var (
	// makesSecret matches the types that are taken to make one.
	makesSecret   = regexp.MustCompile(`^random_|password|secret|key|token|cert|credential`)
	ofProvisioner = regexp.MustCompile(`^[^\n]*?: \([a-z]+-exec\): `)
)

const maxWithheld = 100_000

// withholding is an observer that keeps provisioners' lines back from when a secret is made until a state has it.
type withholding struct {
	driver.Observer
	// first is the state that the run began with.
	first []byte
	// makers are the addresses of what has made a secret that no state has had yet.
	makers []string
	lines  []driver.Event
}

func (w *withholding) Events(ctx context.Context, events []driver.Event) error {
	makers, lines := slices.Clip(w.makers), slices.Clip(w.lines)
	var passed []driver.Event
	for _, event := range events {
		if event.Phase == driver.Finished && event.Action != driver.Delete &&
			makesSecret.MatchString(typeAt(event.Address)) {
			makers = append(makers, event.Address)
		}
		if len(makers) == 0 || !ofProvisioner.MatchString(event.Text) {
			passed = append(passed, event)
			continue
		}
		if len(lines) == 0 {
			passed = append(passed, driver.Event{Text: "What provisioners print may quote a secret of " + makers[0] +
				", so it follows once the engine has written its state."})
		}
		if len(lines) < maxWithheld {
			lines = append(lines, event)
		}
	}
	if err := w.Observer.Events(ctx, passed); err != nil {
		return err
	}
	w.makers, w.lines = makers, lines
	return nil
}

func (w *withholding) State(ctx context.Context, data []byte) error {
	if err := w.Observer.State(ctx, data); err != nil || len(w.makers) == 0 {
		return err
	}
	before, now := secretsIn(w.first), secretsIn(data)
	w.makers = slices.DeleteFunc(w.makers, func(maker string) bool {
		return now[maker] != "" && now[maker] != before[maker]
	})
	if len(w.makers) == 0 && w.Observer.Events(ctx, w.lines) == nil { // if not, they stay for the end
		w.lines = nil
	}
	return nil
}

// secretsIn gives, by address, the attributes of what makes secrets.
func secretsIn(data []byte) map[string]string {
	found := map[string]string{}
	if state, err := tfstate.Parse(data); err == nil {
		for _, object := range state.Objects() {
			if object.Deposed == "" && makesSecret.MatchString(object.Type) {
				found[object.Address] = jsonval.Text(object.Attributes)
			}
		}
	}
	return found
}

// end passes on the last lines, which come after the last state. A run that was cut short may have taken a secret
// with it.
func (w *withholding) end(ctx context.Context, ending driver.Ending) {
	if len(w.lines) == 0 {
		return
	}
	if len(w.makers) > 0 && ending != driver.RanToEnd {
		w.lines = []driver.Event{{Text: "What provisioners printed is left out: no state has " + w.makers[0] + "."}}
	}
	_ = w.Observer.Events(context.WithoutCancel(ctx), w.lines) // the run's outcome does not hang on them
}
