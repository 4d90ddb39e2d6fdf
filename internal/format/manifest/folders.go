package manifest

import (
	"path"

	"go.yaml.in/yaml/v3"

	"cmpd/internal/format/textfile"
)

// File is one of those that Outside.Files finds.
type File struct {
	// Name is its path below the folder, with slashes. Shown is its name as a message should show it.
	Name, Shown string
	Data        []byte
}

// namesFiles reports whether a field that holds several files is given as {file: PATH}, or as a list of such.
func (c converter) namesFiles(field string, node *yaml.Node) bool {
	if c.outside == nil || c.outside.Endings[field] == nil {
		return false
	}
	for _, item := range itemsOf(node) {
		if item.Kind != yaml.MappingNode || !c.isOutside(field, item) || item.Content[0].Value != "file" {
			return false
		}
	}
	return true
}

func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// readFiles gives the text of a single file, or else the texts of all by their names.
func (c converter) readFiles(field string, node *yaml.Node) (any, error) {
	texts := map[string]any{}
	for _, item := range itemsOf(node) {
		given := item.Content[1].Value
		files, err := c.outside.Files(given, c.outside.Endings[field])
		if err != nil {
			return nil, c.errorAt(item, "%s: %s", field, err)
		}
		for _, file := range files {
			if file.Name == "" && item == node {
				return c.takeFile(field, item, file), nil
			} else if file.Name == "" {
				file.Name = path.Base(given)
			}
			if _, isTaken := texts[file.Name]; isTaken {
				return nil, c.errorAt(item, "%s: two files are named %s; name the folder that holds both, "+
					"or give each a name of its own: NAME: {file: PATH}", field, file.Name)
			}
			texts[file.Name] = c.takeFile(field+"."+file.Name, item, file)
		}
	}
	return texts, nil
}

// takeFile gives a file's text, and notes that the lines of a field are that file's.
func (c converter) takeFile(field string, node *yaml.Node, file File) string {
	c.places[field] = place{line: node.Line, text: &textStart{file: file.Shown}}
	return string(textfile.Clean(file.Data))
}
