// Package driver is the seam between cmpd and its engines. All that knows an engine stands behind a Driver, in a
// package below this one, and the types here name no engine. docs/add-an-engine.md says how to write one.
package driver

import (
	"context"
	"slices"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

// Driver is cmpd's code for one engine, or for several that share their templates and states.
//
// A driver never decides whether something may be applied. Policies, approvals, quotas and protection are held by the
// code that calls it, and it is never asked to apply what has not passed them.
type Driver interface {
	// Engines names those that it runs, as a catalog item does.
	Engines() []string
	// Features lists what it can do besides plan, apply and destroy. The rest is refused when an order is placed.
	Features() []Feature

	// Discover finds its templates in a source. One that is broken comes with its error.
	Discover(source *filetree.Tree) []Found
	// Describe reads the template at a path, from the Config that Discover gave for it.
	Describe(engine, path string, config Config) (*Schema, error)
	// CheckSettings reports what is wrong with an item's settings, or has no meaning for this engine.
	CheckSettings(problems *fault.Problems, settings Settings)
	// CheckEngine is an Invalid error if this machine can't get an engine that runs the template.
	// LastVersion is that of the engine which last ran the stack, if any.
	CheckEngine(ctx context.Context, settings Settings, schema *Schema, lastVersion string) error

	// Inspect reads a state that one of its runs has given. Nil is the state of a stack that has none yet.
	Inspect(state []byte) (*Snapshot, error)

	// Prepare makes a job ready to be planned or applied. It changes nothing of the stack, and is safe to repeat.
	Prepare(ctx context.Context, request Request) (Job, error)
	// Recover says what became of a run whose worker is gone, and gives the observer what that had not stored yet.
	// It has no credentials but those of the run's Place, and is safe to repeat. Only a Resumer may answer GoesOn.
	Recover(ctx context.Context, run Run, observer Observer) (Ending, error)
}

// Settings are what a catalog item says about its engine. Problems with them are reported under their JSON names.
type Settings struct {
	Engine        string `json:"engine"`
	EngineVersion string `json:"engine_version,omitempty"`
	Workspace     string `json:"workspace,omitempty"`
	// ProviderVersions are constraints, by a provider's type or source address.
	ProviderVersions map[string]string `json:"provider_versions,omitempty"`
}

// Feature is something that only some engines can do. A stack shows those of its engine.
type Feature string

// The features. Some need the driver to be more than a Driver, as their comments say.
const (
	Target         Feature = "target"          // Addresser
	ForceReplace   Feature = "replace"         // Addresser
	MoveResource   Feature = "move"            // Addresser
	ForgetResource Feature = "forget"          // Addresser
	ImportResource Feature = "import_resource" // Addresser
	SkipRefresh    Feature = "skip_refresh"
	CheckDrift     Feature = "drift"
	ImportState    Feature = "import_state"   // StateImporter
	ImportByName   Feature = "import_by_name" // Finder
	Export         Feature = "export"         // Exporter
)

var abilities = map[Feature]string{
	Target:         "update only some resources",
	ForceReplace:   "replace a resource on request",
	MoveResource:   "move a resource to another address",
	ForgetResource: "forget a resource",
	ImportResource: "import a single resource",
	SkipRefresh:    "destroy without a refresh",
	CheckDrift:     "check for drift",
	ImportState:    "take over a state file",
	ImportByName:   "take over a stack by its name",
	Export:         "export a stack",
}

// Refusal says that an engine lacks the feature.
func (f Feature) Refusal(engine string) string {
	return "the engine " + engine + " can't " + abilities[f]
}

// Supports reports whether a driver has a feature.
func Supports(d Driver, feature Feature) bool { return slices.Contains(d.Features(), feature) }

// Addresser is a driver whose orders can name single resources.
type Addresser interface {
	// CheckAddress is an error unless the text is the address of a resource, or of a group of them.
	CheckAddress(address string) error
	// CheckMove is an error if what is at one address can't move to the other. Both have passed CheckAddress.
	CheckMove(from, to string) error
}

// Tainter is a driver whose state may have a resource that was only half made. It sends Provision events.
type Tainter interface {
	// Taint gives a state whose next apply makes some resources anew. It asks of each that is not marked so already.
	Taint(state []byte, isHalfMade func(address string) bool) ([]byte, error)
}

// StateImporter is a driver that takes over a state file from a user.
type StateImporter interface {
	// InspectImport is Inspect, with an error that tells the user which file to give instead.
	InspectImport(state []byte) (*Snapshot, error)
}

// Finder is a driver that takes over what its service knows under a name.
type Finder interface {
	// Find gives the state of what has that name, in the request's account. It changes nothing.
	Find(ctx context.Context, request Request, name string) (state []byte, err error)
}

// Exporter is a driver that can hand a stack back to its plain engine.
type Exporter interface {
	// Export fills an empty folder. Beside the template, it writes an EXPORTED.md that says how to go on.
	Export(ctx context.Context, stack ExportedStack, dir string) error
}

// ExportedStack is a stack as its last run left it.
type ExportedStack struct {
	Template   *Template
	Deployment Deployment
	// Recipe is that of the run's Record.
	Recipe []byte
	// Files are those that its runs have kept.
	State, Files []byte
	// Values are those that were ordered, with their secrets in clear. No credential is among them.
	Values map[string]any
	// Service is the one that has the stack's real state; empty if cmpd has it.
	Service string
}

// Resumer is a driver whose runs can go on elsewhere, whatever becomes of the worker that started them.
type Resumer interface {
	// Resume follows such a run to its end, as Job.Apply would have. The request is made anew, with today's
	// credentials and the state as it was last saved.
	// If the run never got there, the error is ErrNeverStarted.
	Resume(ctx context.Context, request Request, run Run, observer Observer) error
}

// Set is the drivers that a cmpd has.
type Set []Driver

// Engines names the engines of all of them.
func (s Set) Engines() []string {
	var engines []string
	for _, d := range s {
		engines = append(engines, d.Engines()...)
	}
	return engines
}

// For gives the driver of an engine.
func (s Set) For(engine string) (Driver, error) {
	for _, d := range s {
		if slices.Contains(d.Engines(), engine) {
			return d, nil
		}
	}
	return nil, fault.New(fault.Invalid, "there is no engine %q%s", engine, fault.Suggest(engine, s.Engines()))
}

// With gives the driver of an engine as the interface that goes with a feature. If it lacks that, the error is Invalid.
func With[T any](drivers Set, engine string, feature Feature) (able T, err error) {
	d, err := drivers.For(engine)
	if err != nil {
		return able, err
	}
	able, ok := d.(T)
	if !ok || !Supports(d, feature) {
		return able, fault.New(fault.Invalid, "%s", feature.Refusal(engine))
	}
	return able, nil
}

// Inspect reads a state with the driver of its engine.
func (s Set) Inspect(engine string, state []byte) (*Snapshot, error) {
	d, err := s.For(engine)
	if err != nil {
		return nil, err
	}
	return d.Inspect(state)
}
