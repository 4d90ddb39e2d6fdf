package binaries

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"cmpd/internal/platform/fault"
)

var oldest = version.Must(version.NewVersion("1.5.7"))

// Need says which engines will do.
type Need struct {
	Name string `json:"name"`
	// Constraints must all hold. Empty ones are left out.
	Constraints []string `json:"constraints,omitempty"`
	// Last is the version that last ran the stack, if any. An older one may not read what that wrote.
	Last string `json:"last,omitempty"`
	// Exactly is the version that an earlier run of the same order chose, if any. It may be a pre-release, which no
	// constraint can name.
	Exactly string `json:"exactly,omitempty"`
	// IsUnpublished is set for code that is only planned. What is downloaded for that is taken for no other, since it
	// would be the newest engine of every stack.
	IsUnpublished bool `json:"-"`
}

func (n Need) texts() []string {
	texts := append([]string{n.Exactly}, n.Constraints...)
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func (n Need) constraints() (version.Constraints, error) {
	var all version.Constraints
	for _, text := range append(n.texts(), ">= "+cmp.Or(n.Last, "0")) {
		parsed, err := version.NewConstraint(text)
		if err != nil {
			return nil, fault.New(fault.Invalid, "%q is not a version constraint", text)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

func meets(v *version.Version, constraints version.Constraints) bool {
	return constraints.Check(v.Core()) && v.GreaterThanOrEqual(oldest)
}

// unmet says what is needed, and what the machine has instead.
func (n Need) unmet(installed []Binary) string {
	wanted := n.Name + " " + oldest.String() + " or later"
	if n.Last != "" {
		wanted = n.Name + " " + n.Last + " or later, since a stack never goes back to an older engine,"
	}
	if texts := n.texts(); len(texts) > 0 {
		wanted += fmt.Sprintf(" that meets %q", strings.Join(texts, ", "))
	}
	var atHand []string
	for _, binary := range installed {
		if !slices.Contains(atHand, binary.String()) {
			atHand = append(atHand, binary.String())
		}
	}
	return fmt.Sprintf("the template needs %s; at hand: %s", wanted, cmp.Or(strings.Join(atHand, ", "), "none"))
}
