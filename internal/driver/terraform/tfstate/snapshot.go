package tfstate

import (
	"regexp"

	"cmpd/internal/driver"
)

// contentID matches the types whose id is made of their content, so that two resources may share one.
var contentID = regexp.MustCompile(`^(local|random|time|tls)_`)

// Snapshot gives the state in cmpd's own terms.
func (s *State) Snapshot() *driver.Snapshot {
	snapshot := s.snapshotWith((*Instance).hiddenAttributes)
	snapshot.Secrets = s.secrets()
	if s.Workspace != nil {
		snapshot.Serial, snapshot.KeptByService = s.Workspace.Serial, !s.Workspace.IsRemoved
	}
	return snapshot
}

func (s *State) snapshotWith(attributes func(*Instance) map[string]any) *driver.Snapshot {
	snapshot := &driver.Snapshot{Serial: s.Serial, Lineage: s.Lineage, Outputs: map[string]driver.Output{}, Origin: s}
	for name, output := range s.Outputs {
		snapshot.Outputs[name] = driver.Output{
			Value: output.Value, Sensitive: output.Sensitive, Type: string(output.Type),
		}
	}
	for _, object := range s.Objects() {
		snapshot.Resources = append(snapshot.Resources, driver.Resource{
			Address: object.Address, Deposed: object.Deposed, Type: object.Type, Provider: object.Provider,
			ID: object.ID, IDMayRepeat: contentID.MatchString(object.Type),
			Managed: object.Managed, Tainted: object.Status == tainted, Retained: object.Status == retained,
			Attributes: attributes(object.Instance), DependsOn: object.Dependencies,
		})
	}
	return snapshot
}
