package driver

import "cmpd/internal/platform/fault"

// Backend is where an engine kept a state outside cmpd, in the engine's own words.
type Backend struct {
	Type      string         `json:"type" doc:"Such as s3, gcs, azurerm or cloud."`
	Config    map[string]any `json:"config,omitempty" doc:"The backend's settings. Only those that say where the state is are kept, and no credential."`
	Workspace string         `json:"workspace,omitempty" doc:"Left out, the default one."`
}

// IsNone reports whether it says nothing.
func (b Backend) IsNone() bool { return b.Type == "" && len(b.Config) == 0 && b.Workspace == "" }

// StateAddress names one state outside cmpd, however its backend's settings were written. It holds no secret.
type StateAddress struct {
	// Path is such as s3://bucket/key.
	Path string
	// Server tells apart states with the same Path. It is empty where the settings don't say, and then fits any.
	Server string
	// InSource is set for a Path that counts from the top of the template's source.
	InSource bool
}

// From gives the address as it is for the templates of a config provider.
func (a StateAddress) From(configProvider string) StateAddress {
	if a.InSource {
		return StateAddress{Path: a.Path, Server: "the source " + configProvider}
	}
	return a
}

// Fits reports whether two addresses are taken for the same state.
func (a StateAddress) Fits(other StateAddress) bool {
	return a.Path == other.Path && (a.Server == other.Server || a.Server == "" || other.Server == "")
}

func (a StateAddress) String() string {
	if a.Server == "" {
		return a.Path
	}
	return a.Path + " (" + a.Server + ")"
}

// Locator is a driver whose templates can read a state by its backend.
type Locator interface {
	// Locate gives the address of the state that a template, at a path in its source, kept in a backend. Kept is the
	// backend with only the settings that the address is made of.
	Locate(backend Backend, templatePath string) (address StateAddress, kept Backend, err error)
}

// Locator gives the driver of an engine as one. If it is none, the error is Invalid.
func (s Set) Locator(engine string) (Locator, error) {
	d, err := s.For(engine)
	if err != nil {
		return nil, err
	}
	locator, ok := d.(Locator)
	if !ok {
		return nil, fault.New(fault.Invalid, "the engine %s has no backends", engine)
	}
	return locator, nil
}
