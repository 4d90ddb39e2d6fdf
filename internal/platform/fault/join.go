package fault

import (
	"errors"
	"slices"
	"strings"
)

// ProblemsOf gives what an error says of fields. They are the error's own, and not a copy.
func ProblemsOf(err error) Problems {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Problems
	}
	return nil
}

// Join gives one error with these problems, and with those of a later check that has ended in err. A field that has a
// problem already gets no second one, since that would only follow from the first.
func (p *Problems) Join(message string, err error) error {
	if len(*p) == 0 || err != nil && CodeOf(err) == Internal {
		return err
	}
	all := slices.Clone(*p)
	for _, problem := range ProblemsOf(err) {
		if !slices.ContainsFunc(*p, problem.overlaps) {
			all = append(all, problem)
		}
	}
	return all.Err(message)
}

func (p Problem) overlaps(other Problem) bool {
	return p.IsWithin(other.Location) || other.IsWithin(p.Location)
}

// IsWithin reports whether the problem is with the field at that location, or with a part of it.
func (p Problem) IsWithin(location string) bool {
	rest, ok := strings.CutPrefix(p.Location, location)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
