package tfwrite

import (
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfstate"
)

// target is an attribute by which other resources name one.
type target struct {
	*resource
	attribute string
	// isUnique is set for a value that the cloud has made up. One that a person has chosen, such as a bucket's name,
	// may stand elsewhere by chance.
	isUnique bool
}

// targets holds them by their value.
type targets map[string][]target

// shortestID is the length from which a value that the cloud has made up can't be another by chance.
const shortestID = 8

func findTargets(resources []*resource) targets {
	all := targets{}
	for _, r := range resources {
		var chosen []any
		for _, f := range r.fields {
			if text, isText := f.value.(string); isText && f.isWritten() {
				chosen = append(chosen, text)
			}
		}
		for _, attribute := range []string{"arn", "self_link", "url", "id", "name"} {
			value, _ := r.attributes[attribute].(string)
			if value != "" && !slices.ContainsFunc(all[value], func(t target) bool { return t.resource == r }) {
				isUnique := attribute != "name" && len(value) >= shortestID && !slices.Contains(chosen, any(value))
				all[value] = append(all[value], target{r, attribute, isUnique})
			}
		}
	}
	return all
}

// find gives the one target that a value can mean in an argument of that name.
func (all targets) find(argument, value string, from *resource) (target, bool) {
	found := slices.DeleteFunc(slices.Clone(all[value]), func(t target) bool {
		if t.isUnique {
			return false
		}
		// A name counts only in an argument such as bucket, role_name or security_groups, and never for its own kind.
		kind := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(argument, "s"), "_name"), "_id")
		return t.typeName == from.typeName || noun(kind) != noun(t.typeName)
	})
	if len(found) != 1 || found[0].resource == from {
		return target{}, false
	}
	return found[0], true
}

// dependencies holds what each resource refers to.
type dependencies map[*resource][]*resource

// add reports whether one resource may refer to another. It may not if that would close a circle.
func (d dependencies) add(from, to *resource) bool {
	if d.reaches(to, from, map[*resource]bool{}) {
		return false
	} else if !slices.Contains(d[from], to) {
		d[from] = append(d[from], to)
	}
	return true
}

func (d dependencies) reaches(from, to *resource, seen map[*resource]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	return from == to || slices.ContainsFunc(d[from], func(next *resource) bool { return d.reaches(next, to, seen) })
}

// inOrder puts each resource after those that it refers to.
func (d dependencies) inOrder(resources []*resource) (ordered []*resource) {
	seen := map[*resource]bool{}
	var visit func([]*resource)
	visit = func(resources []*resource) {
		for _, r := range resources {
			if !seen[r] {
				seen[r] = true
				visit(d[r])
				ordered = append(ordered, r)
			}
		}
	}
	visit(resources)
	return ordered
}

// text writes a string, as a reference if it is another resource's id, or a path below that.
func (w *writer) text(argument, value string) string {
	id, below, hasPath := value, "", false
	if _, isID := w.targets[value]; !isID {
		id, hasPath = strings.CutSuffix(value, "/*")
		below = "/*"
	}
	t, ok := w.targets.find(argument, id, w.resource)
	switch {
	case !ok || w.isLiteral || !w.dependencies.add(w.resource, t.resource):
		return tfstate.Quote(value)
	case hasPath:
		return `"${` + t.address + "." + t.attribute + "}" + below + `"`
	}
	return t.address + "." + t.attribute
}
