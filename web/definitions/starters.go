package definitions

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed starters.yaml
var starters string

// starter gives the YAML that a new definition begins with.
func starter(k kind) (string, error) {
	for text := range strings.SplitSeq(starters, "---\n") {
		if strings.HasPrefix(text, "kind: "+k.Name+"\n") {
			return text, nil
		}
	}
	return "", fmt.Errorf("starters.yaml has no %s", k.Name)
}
