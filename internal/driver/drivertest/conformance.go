// Package drivertest has the suite that every driver passes,
// and a fake driver on which the rules above the seam are tested.
package drivertest

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// Subject is a driver with a template for the suite. That template has four variables of the type string:
//
//   - text, "one" by default, is in an attribute of a resource that can be updated or replaced, and is the output text.
//   - secret is sensitive, has a default, and is in an attribute of a resource.
//   - fail is "no" by default. With "yes", a further resource fails to be made.
//   - slow is "no" by default. With "yes", a further resource is not finished until the run is stopped,
//     or Finish is called.
type Subject struct {
	Driver driver.Driver
	Engine string
	// Files are a source, by path. It has the template at Path,
	// and one at BrokenPath that has an error in its third line.
	Files            map[string]string
	Path, BrokenPath string
	// Env is that of the account.
	Env map[string]any
	// Place is where its runs happen.
	Place driver.Place
	// Finish lets each slow resource be made. Only runs that go on without their worker need it.
	Finish func()
}

// Conformance runs the suite. Each of its tests makes a subject of its own.
func Conformance(t *testing.T, newSubject func(t *testing.T) Subject) {
	for name, test := range map[string]func(*stack){
		"EachFeatureHasItsInterface":        eachFeatureHasItsInterface,
		"TemplatesAreFoundAndDescribed":     templatesAreFoundAndDescribed,
		"OnlyAWholeStateIsRead":             onlyAWholeStateIsRead,
		"AStackIsMadeChangedAndDestroyed":   aStackIsMadeChangedAndDestroyed,
		"APlanChangesNothingAndIsApplied":   aPlanChangesNothingAndIsApplied,
		"AFailedRunCanBeDestroyed":          aFailedRunCanBeDestroyed,
		"AStoppedRunGivesItsState":          aStoppedRunGivesItsState,
		"AnObserverIsOfferedTheSameAgain":   anObserverIsOfferedTheSameAgain,
		"ARunThatNeverStartedHasNoEffect":   aRunThatNeverStartedHasNoEffect,
		"ARunEndsOrGoesOnWhenItsWorkerGoes": aRunEndsOrGoesOnWhenItsWorkerGoes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newStack(t, newSubject(t)))
		})
	}
}

func is[T any](d driver.Driver) bool {
	_, ok := d.(T)
	return ok
}

func eachFeatureHasItsInterface(s *stack) {
	addresser := is[driver.Addresser](s.Driver)
	for feature, has := range map[driver.Feature]bool{
		driver.Target: addresser, driver.ForceReplace: addresser, driver.MoveResource: addresser,
		driver.ForgetResource: addresser, driver.ImportResource: addresser,
		driver.ImportState:  is[driver.StateImporter](s.Driver),
		driver.ImportByName: is[driver.Finder](s.Driver),
		driver.Export:       is[driver.Exporter](s.Driver),
	} {
		s.check(has || !driver.Supports(s.Driver, feature), "it lists the feature %s, and lacks its interface", feature)
	}
	var problems fault.Problems
	s.Driver.CheckSettings(&problems, driver.Settings{Engine: s.Engine})
	s.check(len(problems) == 0, "an item with no settings is refused: %v", problems)
}

func templatesAreFoundAndDescribed(s *stack) {
	found := s.discover(s.Files, s.Path)
	s.check(found.Error == "" && found.IsRoot, "the template is not listed as sound: %q", found.Error)
	s.check(slices.Contains(s.Driver.Engines(), found.Engine), "it is found for the engine %q", found.Engine)
	s.check(s.discover(s.Files, s.Path).Version == found.Version, "the same files have another version")
	changed := map[string]string{}
	for name, text := range s.Files {
		changed[name] = text + "\n"
	}
	s.check(s.discover(changed, s.Path).Version != found.Version, "other files have the same version")
	broken := s.discover(s.Files, s.BrokenPath)
	s.check(regexp.MustCompile(`\b3\b`).MatchString(broken.Error), "the error %q does not name the line", broken.Error)

	text, secret := s.template.Variable("text"), s.template.Variable("secret")
	s.check(text.Type.Kind == driver.String && text.Default == "one" && !text.Sensitive, "text is %+v", text)
	s.check(secret.Sensitive && secret.HasDefault, "secret is %+v", secret)
	s.check(s.template.Validate(map[string]any{"text": driver.UnknownValue{}}) == nil, "an unknown value breaks a rule")
	if settings := (driver.Settings{Engine: s.Engine}); s.Place.IsService() {
		s.must(s.Driver.(driver.Delegator).CheckService(settings))
	} else {
		s.must(s.Driver.CheckEngine(s.Context(), settings, s.template.Schema, ""))
	}
}

func onlyAWholeStateIsRead(s *stack) {
	s.check(s.snapshot().IsEmpty(), "a stack with no state has %+v", s.snapshot())
	for _, text := range []string{"", "{", "{}", "null"} {
		_, err := s.Driver.Inspect([]byte(text))
		s.check(err != nil, "%q is taken for a state", text)
	}
}

func aStackIsMadeChangedAndDestroyed(s *stack) {
	s.must(s.apply(s.Context(), s.request()))
	made := s.snapshot()
	s.check(len(made.Held()) > 0 && made.Lineage != "", "the state has %+v", made)
	s.check(made.Outputs["text"].Value == "one", "the outputs are %v", made.Outputs)
	for _, resource := range made.Held() {
		s.check(resource.Address != "" && resource.Type != "" && resource.ID != "", "a resource is %+v", resource)
		s.check(s.saw(driver.Finished, resource.Address), "no event says that %s was finished", resource.Address)
	}
	s.must(s.apply(s.Context(), s.request()))
	same := driver.Between(made, s.snapshot(), nil)
	s.check(len(same.Resources) == 0, "an update with no change did %+v", same.Resources)

	s.must(s.apply(s.Context(), s.request("text", "two")))
	changed := s.snapshot()
	s.check(changed.Outputs["text"].Value == "two", "the outputs are %v", changed.Outputs)
	s.check(changed.Serial > made.Serial && changed.Lineage == made.Lineage, "%+v does not descend from %+v",
		changed, made)
	s.destroy()
	s.check(s.snapshot().Serial >= changed.Serial, "the destroy's serial is lower")
}

func aPlanChangesNothingAndIsApplied(s *stack) {
	request := s.request()
	plan := s.plan(request)
	s.check(s.state == nil, "the plan gave a state")
	s.check(json.Valid(plan.JSON), "the engine's own plan is %q", plan.JSON)
	s.check(plan.Deployment.TemplateVersion == s.template.Version && plan.Deployment.Engine == s.Engine,
		"it is made with %+v", plan.Deployment)
	s.check(len(plan.Shown.Resources) > 0 && len(plan.Judged.Resources) == len(plan.Shown.Resources),
		"it has %+v", plan.Shown)
	for _, change := range plan.Shown.Resources {
		s.check(change.Action == driver.Create && change.Type != "" && change.After != nil, "a change is %+v", change)
	}
	s.check(!strings.Contains(jsonval.Text(plan), secretValue), "the plan shows the secret: %s", jsonval.Text(plan))

	again := s.plan(s.request())
	s.check(again.Shown.Fingerprint == plan.Shown.Fingerprint, "the same plan has another fingerprint")
	s.must(s.prepare(s.request()).Discard(s.Context(), again))
	other := s.request("secret", "another-"+secretValue)
	otherPlan := s.plan(other)
	s.check(otherPlan.Shown.Fingerprint != plan.Shown.Fingerprint,
		"a plan with another secret has the same fingerprint")
	s.check(!s.canApply(other, plan), "a plan can be applied for other values")
	s.must(s.prepare(other).Discard(s.Context(), otherPlan))

	// A later order applies it, on any worker.
	request = s.request()
	request.Saved = plan
	s.check(s.canApply(request, plan), "the saved plan can't be applied")
	s.must(s.apply(s.Context(), request))
	s.check(len(s.snapshot().Held()) == len(plan.Shown.Resources), "the plan made %+v", s.snapshot().Held())
	s.check(!s.canApply(s.request(), plan), "a plan can be applied twice")
	s.check(len(s.plan(s.request()).Shown.Resources) == 0, "a plan after the apply has changes")
	s.destroy()
}

func aFailedRunCanBeDestroyed(s *stack) {
	err := s.apply(s.Context(), s.request("fail", "yes"))
	s.check(err != nil && driver.EndingOf(err) == driver.RanToEnd, "the run ended with %v", err)
	s.check(s.saw(driver.Failed, ""), "no event says what failed")
	s.check(s.state != nil, "the run gave no state")
	s.destroy()
}

func aStoppedRunGivesItsState(s *stack) {
	err := s.apply(s.stoppedOnceBegun(context.Canceled), s.request("slow", "yes"))
	s.check(err != nil && driver.EndingOf(err) != driver.GoesOn, "the run ended with %v", err)
	s.check(s.state != nil, "the run gave no state")
	s.destroy()
}

func anObserverIsOfferedTheSameAgain(s *stack) {
	s.refuseStates, s.refuseEvents = 1, 1
	s.must(s.apply(s.Context(), s.request()))
	s.check(s.snapshot().Outputs["text"].Value == "one", "the last state was lost")
	for _, resource := range s.snapshot().Held() {
		s.check(s.saw(driver.Finished, resource.Address), "the event that %s was finished was lost", resource.Address)
	}
}

func aRunThatNeverStartedHasNoEffect(s *stack) {
	request := s.request()
	run := s.record(s.prepare(request), nil)
	ending, err := s.Driver.Recover(s.Context(), run, s)
	s.must(err)
	if resumer, ok := s.Driver.(driver.Resumer); ok && s.home != driver.OnWorker {
		err := resumer.Resume(s.Context(), request, run, s)
		s.check(errors.Is(err, driver.ErrNeverStarted), "it was resumed with %v", err)
	} else {
		s.check(ending == driver.Unread, "its ending is %d", ending)
	}
	s.check(len(s.snapshot().Held()) == 0, "it has made %+v", s.snapshot().Held())
	s.must(s.apply(s.Context(), request))
}

func aRunEndsOrGoesOnWhenItsWorkerGoes(s *stack) {
	request := s.request("slow", "yes")
	job := s.prepare(request)
	run := s.record(job, nil)
	failure := job.Apply(s.stoppedOnceBegun(driver.ErrWorkerLeaving), nil, s)
	if s.home == driver.OnWorker {
		s.check(failure != nil && driver.EndingOf(failure) != driver.GoesOn, "the run ended with %v", failure)
		s.check(s.state != nil, "the run gave no state")
		return
	}
	s.check(driver.EndingOf(failure) == driver.GoesOn, "the run was left with %v", failure)
	run.Position = s.position
	ending, err := s.Driver.Recover(s.Context(), run, s)
	s.check(err == nil && ending == driver.GoesOn, "its ending is %d: %v", ending, err)

	s.Finish()
	run.Position, request.State = s.position, s.state
	s.must(s.Driver.(driver.Resumer).Resume(s.Context(), request, run, s))
	s.check(s.snapshot().Outputs["text"].Value == "one", "the outputs are %v", s.snapshot().Outputs)
	seen := map[driver.Event]bool{}
	for _, event := range s.events {
		s.check(event.Phase == "" || !seen[event], "an event came twice: %+v", event)
		seen[event] = true
	}
	s.destroy()
}
