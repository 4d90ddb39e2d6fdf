package driver

import "cmpd/internal/platform/seal"

// Snapshot is what a stack has now, in cmpd's own terms. A driver makes it of a state, which only that driver reads.
type Snapshot struct {
	// Serial grows with each change. A state with a lower one never replaces the stack's.
	Serial int64
	// Lineage is the same in all states that descend from one first state, whichever stack holds them.
	Lineage   string
	Resources []Resource
	Outputs   map[string]Output
	// Secrets are the values in it that are to be masked wherever they appear.
	Secrets []any
	// KeptByService is set where the engine's service keeps the real record, and the state is only cmpd's copy of
	// that. No resource can then be lost between the two, and a destroy has work to do even if none is listed.
	KeptByService bool
	// Origin is what the driver read it from. Only that driver looks at it.
	Origin any
}

// Resource is one object in a cloud.
type Resource struct {
	Address string
	// Deposed tells apart the older objects at an address, which a replacement has left.
	// It is empty for the current one.
	Deposed string
	// Type is the engine's own, by which a ResourceMapping is named.
	Type string
	// Provider is the configuration that it belongs to, as TYPE or TYPE.ALIAS.
	Provider string
	// ID is empty for a type that has none.
	ID string
	// IDMayRepeat is set where the id is made of the content, so that two resources may have the same.
	IDMayRepeat bool
	// Managed is false for what the template only reads.
	Managed bool
	// Tainted is set for one that exists, but that the engine could not finish.
	Tainted bool
	// Retained is set for one that the last run took out of the stack without deleting it. Its CI stays, with no
	// stack. The states of later runs leave it out.
	Retained bool
	// Attributes are JSON values, with a seal.Handle for each secret. ResourceMappings read them.
	Attributes map[string]any
	// DependsOn holds addresses. One without its index stands for the instances of that block.
	DependsOn []string
}

// Output is one result of a template.
type Output struct {
	Value     any
	Sensitive bool
	// Type is as Terraform's state file writes it. It is empty where the value alone says.
	Type string
}

// Held lists the resources that a destroy would have to remove.
func (s *Snapshot) Held() []Resource {
	var held []Resource
	for _, resource := range s.Resources {
		if resource.Managed && !resource.Retained {
			held = append(held, resource)
		}
	}
	return held
}

// IsEmpty reports whether a destroy would have nothing to do.
func (s *Snapshot) IsEmpty() bool { return !s.KeptByService && len(s.Held()) == 0 }

// ShownOutputs gives the outputs' values with their secrets masked. The redactor must know the snapshot's Secrets.
func (s *Snapshot) ShownOutputs(redactor *seal.Redactor) map[string]any {
	shown := make(map[string]any, len(s.Outputs))
	for name, output := range s.Outputs {
		if output.Sensitive {
			shown[name] = seal.Mask
		} else {
			shown[name] = redactor.Value(output.Value)
		}
	}
	return shown
}

// ScriptFormat is the one form in which scripts read a state, whatever its engine. It is a part of the script API.
type ScriptFormat interface {
	// Redact gives a snapshot as scripts and the CMDB may see it: with masks for its secrets, which the redactor
	// learns, and with text for the integers that JavaScript would round.
	Redact(snapshot *Snapshot, redactor *seal.Redactor) *Snapshot
	// Write gives the text of a snapshot that Redact has made.
	Write(redacted *Snapshot) string
	// Read takes back such a text, which a script may have changed.
	Read(text string) (*Snapshot, error)
}
