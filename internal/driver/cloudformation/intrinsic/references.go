package intrinsic

import (
	"slices"
	"strings"
)

// Reference is a Ref to a parameter or a resource or, with an Attribute, an Fn::GetAtt.
type Reference struct{ Name, Attribute string }

// References lists what a value refers to, in order. It leaves out the branch of an Fn::If that is not taken.
func (s *Scope) References(value any) []Reference {
	found := s.collect(nil, value)
	slices.SortFunc(found, func(a, b Reference) int {
		return strings.Compare(a.Name+"."+a.Attribute, b.Name+"."+b.Attribute)
	})
	return slices.Compact(found)
}

func (s *Scope) collect(found []Reference, value any) []Reference {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			found = s.collect(found, item)
		}
	case map[string]any:
		if name, argument, ok := asCall(v); ok {
			return s.collectCall(found, name, argument)
		}
		for _, member := range v {
			found = s.collect(found, member)
		}
	}
	return found
}

func (s *Scope) collectCall(found []Reference, name string, argument any) []Reference {
	switch name {
	case "Ref", "Fn::GetAtt":
		if target, attribute := splitAttribute(argument); target != "" {
			found = append(found, Reference{target, attribute})
		}
	case "Fn::Sub":
		text, variables, _ := subArguments(argument)
		for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
			inside := strings.TrimSpace(match[1])
			if _, isOwn := variables[inside]; !isOwn && !strings.HasPrefix(inside, "!") {
				target, attribute := splitAttribute(inside)
				found = append(found, Reference{target, attribute})
			}
		}
	case "Fn::If":
		if list, _ := argument.([]any); len(list) == 3 {
			condition, _ := list[0].(string)
			if holds, known := s.Condition(condition); known && holds {
				argument = list[1]
			} else if known {
				argument = list[2]
			}
		}
	}
	return s.collect(found, argument)
}
