package tfconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const metadataFile = "metadata.snc"

// PoolBinding is what a ServiceNow template's metadata.snc says of one variable.
type PoolBinding struct {
	// Pool is such as SubnetPool, and Method such as getObjectsByNetwork.
	Pool, Method string
	// Filter names the variable that each of the pool's filters takes its value from.
	Filter map[string]string
}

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
		m.Warnings = append(m.Warnings, fmt.Sprintf("%s is not JSON of the expected shape, so its variables are free text: %s", metadataFile, err))
		return
	}
	m.Pools = map[string]PoolBinding{}
	for _, name := range slices.Sorted(maps.Keys(file.Metadata.Variables)) {
		entry := file.Metadata.Variables[name]
		source := strings.TrimSpace(entry.Datasource)
		pool, method, _ := strings.Cut(source[strings.LastIndexByte(source, ':')+1:], ".")
		switch {
		case m.byName[name] == nil:
			m.Warnings = append(m.Warnings, fmt.Sprintf("%s names %q, which is not a variable", metadataFile, name))
		case pool != "":
			m.Pools[name] = PoolBinding{Pool: pool, Method: method, Filter: entry.Filter}
		}
	}
}
