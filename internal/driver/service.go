package driver

import (
	"context"
	"slices"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
)

// Delegator is a driver that can have its runs carried out by a service, such as HCP Terraform. It does so for a
// request whose Place is one.
type Delegator interface {
	// ServiceFeatures takes the place of Features for a stack there.
	ServiceFeatures() []Feature
	// CheckService takes the place of CheckEngine. It is an Invalid error for settings that can't hold there.
	CheckService(settings Settings) error
	// SignIn tries a place's credential, and says as whom it has signed in.
	SignIn(ctx context.Context, place Place, relay outbound.Relay) (string, error)
}

// Releaser is a job whose plan holds something in a service, such as the head of a queue, until it is applied.
type Releaser interface {
	// Release is called when the job's step ends or is suspended. The plan may still be given to a later job.
	Release(ctx context.Context) error
}

// IsService reports whether it is a service that runs the engine and keeps the state. A Pool then only relays calls.
func (p Place) IsService() bool { return p.Organization != "" }

// Service names such a place by the URL of its organization. It is empty for any other.
func (p Place) Service() string {
	if !p.IsService() {
		return ""
	}
	return p.Address + "/app/" + p.Organization
}

// Features lists those of a stack with this engine, in a service unless that is empty.
func (s Set) Features(engine, service string) []Feature {
	d, err := s.For(engine)
	switch delegator, ok := d.(Delegator); {
	case err != nil || service != "" && !ok:
		return []Feature{}
	case service != "":
		return delegator.ServiceFeatures()
	}
	return append([]Feature{}, d.Features()...)
}

// Require is an Invalid error unless a feature is among those.
func (s Set) Require(engine, service string, feature Feature) error {
	switch {
	case slices.Contains(s.Features(engine, service), feature):
		return nil
	case service != "":
		return fault.New(fault.Invalid, "cmpd can't %s in %s, which keeps the state", abilities[feature], service)
	}
	return fault.New(fault.Invalid, "%s", feature.Refusal(engine))
}

// LogObserver adds what a run prints to a log, and keeps nothing else of it.
type LogObserver func(line string)

// State does nothing.
func (LogObserver) State(context.Context, []byte) error { return nil }

// Events passes on their text.
func (log LogObserver) Events(_ context.Context, events []Event) error {
	for _, event := range events {
		if event.Text != "" {
			log(event.Text)
		}
	}
	return nil
}
