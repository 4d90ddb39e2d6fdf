package tfstate

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
)

// plannedResource is a resource as a plan's JSON has it: with Change among the changes, and with Values elsewhere.
type plannedResource struct {
	Address  string         `json:"address"`
	Module   string         `json:"module_address,omitempty"`
	Mode     string         `json:"mode"`
	Type     string         `json:"type"`
	Name     string         `json:"name"`
	Index    any            `json:"index,omitempty"`
	Provider string         `json:"provider_name"`
	Values   map[string]any `json:"values,omitempty"`
	Change   *plannedChange `json:"change,omitempty"`
}

type plannedChange struct {
	Actions      []string       `json:"actions"`
	Before       map[string]any `json:"before"`
	After        map[string]any `json:"after"`
	AfterUnknown struct{}       `json:"after_unknown"`
}

type plannedModule struct {
	Address   string            `json:"address,omitempty"`
	Resources []plannedResource `json:"resources,omitempty"`
	Children  []*plannedModule  `json:"child_modules,omitempty"`
}

// Plan is as much of what `show -json` prints of a plan as two states can tell.
type Plan struct {
	Format  string            `json:"format_version"`
	Version string            `json:"terraform_version"`
	Changes []plannedResource `json:"resource_changes"`
	Planned struct {
		Outputs map[string]Output `json:"outputs"`
		Root    plannedModule     `json:"root_module"`
	} `json:"planned_values"`
}

// PlanBetween gives the plan that would have led from one state to another, had it known every value.
func PlanBetween(before, after *State) *Plan {
	plan := &Plan{Format: "1.2", Version: after.TerraformVersion, Changes: []plannedResource{}}
	plan.Planned.Outputs = after.Outputs
	old, now := before.managed(), after.managed()
	all := maps.Clone(old)
	maps.Copy(all, now)
	for _, address := range slices.Sorted(maps.Keys(all)) {
		change := all[address]
		change.Values, change.Change = nil, &plannedChange{Before: old[address].Values, After: now[address].Values}
		change.Change.Actions = actionsBetween(change.Change.Before, change.Change.After)
		plan.Changes = append(plan.Changes, change)
		if resource, exists := now[address]; exists {
			module := plan.Planned.Root.below(resource.Module)
			resource.Module = ""
			module.Resources = append(module.Resources, resource)
		}
	}
	return plan
}

func actionsBetween(before, after map[string]any) []string {
	switch {
	case before == nil:
		return []string{"create"}
	case after == nil:
		return []string{"delete"}
	case !reflect.DeepEqual(before["id"], after["id"]):
		return []string{"delete", "create"}
	case !reflect.DeepEqual(before, after):
		return []string{"update"}
	}
	return []string{"no-op"}
}

var moduleStep = regexp.MustCompile(`module\.[^.[]+(\[(\d+|"(\\.|[^"\\])*")\])?`)

// managed gives the current instances of the managed resources, by address.
func (s *State) managed() map[string]plannedResource {
	found := map[string]plannedResource{}
	for _, resource := range s.Resources {
		var provider string
		if match := providerSource.FindStringSubmatch(resource.Provider); match != nil {
			provider = match[1]
		}
		for _, instance := range resource.Instances {
			if resource.Mode == "data" || instance.Deposed != "" {
				continue
			}
			address := resource.address() + indexSuffix(instance.IndexKey)
			found[address] = plannedResource{
				Address: address, Module: resource.Module, Mode: resource.Mode, Type: resource.Type,
				Name: resource.Name, Index: instance.IndexKey, Provider: provider, Values: instance.Attributes,
			}
		}
	}
	return found
}

// below gives the module at an address, and adds it and those above it where they are missing.
func (m *plannedModule) below(address string) *plannedModule {
	for _, step := range moduleStep.FindAllStringIndex(address, -1) {
		next := address[:step[1]]
		i := slices.IndexFunc(m.Children, func(child *plannedModule) bool { return child.Address == next })
		if i < 0 {
			i, m.Children = len(m.Children), append(m.Children, &plannedModule{Address: next})
		}
		m = m.Children[i]
	}
	return m
}
