package terraform

import (
	"bytes"
	"slices"
)

// keptFiles are those that a stack's runs have left, with the template version of the last run to leave them.
type keptFiles struct {
	version string
	archive []byte
}

func (k keptFiles) encode() []byte {
	if len(k.archive) == 0 {
		return []byte{}
	}
	return slices.Concat([]byte(k.version+"\n"), k.archive)
}

func decodeKept(stored []byte) keptFiles {
	version, archive, _ := bytes.Cut(stored, []byte("\n"))
	return keptFiles{string(version), archive}
}
