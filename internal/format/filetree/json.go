package filetree

import (
	"bytes"
	"encoding/json"
)

// MarshalJSON writes the tree as its archive, so that it can be sent to another machine.
func (s *Tree) MarshalJSON() ([]byte, error) {
	archive, err := s.Archive()
	if err != nil {
		return nil, err
	}
	return json.Marshal(archive)
}

// UnmarshalJSON reads what MarshalJSON wrote, with the checks of any other archive.
func (s *Tree) UnmarshalJSON(data []byte) error {
	var archive []byte
	if err := json.Unmarshal(data, &archive); err != nil {
		return err
	}
	tree, err := FromArchive(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	*s = *tree
	return nil
}
