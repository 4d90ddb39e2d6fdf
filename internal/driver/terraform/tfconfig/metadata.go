package tfconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver"
)

const metadataFile = "metadata.snc"

var (
	spacedColons  = regexp.MustCompile(`\s*::\s*`)
	trailingComma = regexp.MustCompile(`,(\s*[}\]])`)
)

// readMetadata takes the file as people write it: with no outer braces, and with spaces after ::.
func (m *Module) readMetadata() {
	text := bytes.TrimSpace(spacedColons.ReplaceAll(m.root.files[metadataFile], []byte("::")))
	if len(text) == 0 {
		return
	}
	if text[0] != '{' {
		text = slices.Concat([]byte("{"), text, []byte("}"))
	}
	var file struct {
		Metadata struct {
			Variables map[string]struct {
				Datasource string            `json:"datasource"`
				Filter     map[string]string `json:"datasourceFilter"`
			} `json:"SNC::Parameter::Metadata"`
		} `json:"Metadata"`
	}
	if err := json.Unmarshal(trailingComma.ReplaceAll(text, []byte("$1")), &file); err != nil {
		m.Warnings = append(m.Warnings, fmt.Sprintf(
			"%s is not JSON of the expected shape, so its variables are free text: %s", metadataFile, err))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(file.Metadata.Variables)) {
		entry := file.Metadata.Variables[name]
		source := strings.TrimSpace(entry.Datasource)
		pool, method, _ := strings.Cut(source[strings.LastIndexByte(source, ':')+1:], ".")
		switch {
		case m.byName[name] == nil:
			m.Warnings = append(m.Warnings, fmt.Sprintf("%s names %q, which is not a variable", metadataFile, name))
		case pool != "":
			m.byName[name].Pool = &driver.Pool{Name: pool, Column: columnOf(method), Filter: entry.Filter}
		}
	}
}

// columnOf gives the column that a pool's method chooses, such as getNameByNetwork. It is empty for the pool's own.
func columnOf(method string) string {
	switch {
	case strings.HasPrefix(method, "getName"):
		return "name"
	case strings.HasPrefix(method, "getObjectId"):
		return "object_id"
	}
	return ""
}
