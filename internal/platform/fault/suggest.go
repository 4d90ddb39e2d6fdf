package fault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest gives the end of a message about an unknown name: the nearest known name if one is
// near, else the known names if they are few, else nothing.
func Suggest(name string, known []string) string {
	const maxName, maxListed = 200, 12
	known = slices.Sorted(slices.Values(known))
	best, bestDistance := "", min(max(2, len(name)/3)+1, len(name))
	if len(name) <= maxName {
		for _, candidate := range known {
			distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
			if distance < bestDistance {
				best, bestDistance = candidate, distance
			}
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("; did you mean %q?", best)
	case len(known) > 0 && len(known) <= maxListed:
		return "; choose from " + strings.Join(known, ", ")
	}
	return ""
}

// Some lists the first few names for a message, and counts the rest.
func Some(names []string, shown int) string {
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
