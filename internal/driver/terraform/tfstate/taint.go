package tfstate

import (
	"fmt"

	"cmpd/internal/format/jsonval"
)

// Taint marks the instances that isHalfMade picks, among those that are current and whole. All else stays as it is, and
// so does the copy of a service's state, which no run reads.
func Taint(data []byte, isHalfMade func(address string) bool) ([]byte, error) {
	state, err := Parse(data)
	if err != nil {
		return nil, err
	}
	if state.Workspace != nil {
		return data, nil
	}
	// A State lacks the providers' private data, and what later engines may add.
	var whole any
	if err := jsonval.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	for r, resource := range state.Resources {
		for i, instance := range resource.Instances {
			if instance.Deposed != "" || instance.Status == tainted ||
				!isHalfMade(resource.address()+indexSuffix(instance.IndexKey)) {
				continue
			}
			if fields, ok := jsonval.At(whole, fmt.Sprintf("resources.%d.instances.%d", r, i)).(map[string]any); ok {
				fields["status"] = tainted
			}
		}
	}
	return jsonval.Marshal(whole)
}
