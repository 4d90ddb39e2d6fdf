// Package tfstate reads Terraform's state file, format 4.
package tfstate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// Empty is the state of a stack that has none yet.
const Empty = `{"version":4,"serial":0,"lineage":"","outputs":{},"resources":[]}`

// State is a state file, less the providers' private data.
type State struct {
	Version          int               `json:"version"`
	TerraformVersion string            `json:"terraform_version,omitempty"`
	Serial           int64             `json:"serial"`
	Lineage          string            `json:"lineage"`
	Outputs          map[string]Output `json:"outputs"`
	Resources        []Resource        `json:"resources"`
	// Marks are those that Sensitive.Mark has added.
	Marks Sensitive `json:"cmpd_sensitive,omitempty"`
	// Workspace is nil unless a service keeps the real state.
	Workspace *Workspace `json:"cmpd_workspace,omitempty"`
}

// Output is an output of the root module.
type Output struct {
	Value     any             `json:"value"`
	Type      json.RawMessage `json:"type,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Resource is one resource or data block, with its instances.
type Resource struct {
	// Address is set only where scripts are shown the resource of another engine, whose addresses have their own form.
	Address   string     `json:"address,omitempty"`
	Module    string     `json:"module,omitempty"`
	Mode      string     `json:"mode"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Provider  string     `json:"provider"`
	Instances []Instance `json:"instances"`
}

// The statuses of an instance that has one. Only another engine's can be retained.
const (
	tainted  = "tainted"
	retained = "retained"
)

// Instance is one remote object. An address may have a current one and deposed ones.
type Instance struct {
	IndexKey            any            `json:"index_key,omitempty"`
	Status              string         `json:"status,omitempty"`
	Deposed             string         `json:"deposed,omitempty"`
	SchemaVersion       int64          `json:"schema_version"`
	Attributes          map[string]any `json:"attributes"`
	SensitiveAttributes [][]PathStep   `json:"sensitive_attributes,omitempty"`
	Dependencies        []string       `json:"dependencies,omitempty"`
}

// The parts of a state are decoded one by one for their exact numbers, so that no buffer has to hold the whole.

// UnmarshalJSON keeps numbers exact.
func (i *Instance) UnmarshalJSON(data []byte) error {
	type plain Instance
	return jsonval.Unmarshal(data, (*plain)(i))
}

// UnmarshalJSON keeps numbers exact.
func (o *Output) UnmarshalJSON(data []byte) error {
	type plain Output
	return jsonval.Unmarshal(data, (*plain)(o))
}

// Object is an instance with what its resource says of it.
type Object struct {
	Address string
	Type    string
	// Provider is its configuration, as TYPE or TYPE.ALIAS.
	Provider string
	// ID is the id attribute; empty for a type that has none.
	ID string
	// Managed is false for a data source, which is not ours to retire.
	Managed bool
	*Instance
}

// Parse reads a whole state file. An empty or cut file is an error.
func Parse(data []byte) (*State, error) {
	var state State
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	if state.Version != 4 {
		return nil, fmt.Errorf("reading state: its format is %d, and only format 4 is supported", state.Version)
	}
	state.applyMarks()
	return &state, nil
}

// ParseOrEmpty takes nil for the state of a stack that has none yet.
func ParseOrEmpty(data []byte) (*State, error) {
	if data == nil {
		data = []byte(Empty)
	}
	return Parse(data)
}

var providerAddress = regexp.MustCompile(`^.*provider\["[^"]*/([^"/]+)"\](\.[\w-]+)?.*$`)

// Objects lists every instance, in the file's order.
func (s *State) Objects() []Object {
	var objects []Object
	for _, resource := range s.Resources {
		provider := providerAddress.ReplaceAllString(resource.Provider, "$1$2")
		for i := range resource.Instances {
			instance := &resource.Instances[i]
			objects = append(objects, Object{
				Address:  resource.address() + indexSuffix(instance.IndexKey),
				Type:     resource.Type,
				Provider: provider,
				ID:       jsonval.Text(instance.Attributes["id"]),
				Managed:  resource.Mode != "data",
				Instance: instance,
			})
		}
	}
	return objects
}

func (r Resource) address() string {
	if r.Address != "" {
		return r.Address
	}
	address := r.Type + "." + r.Name
	if r.Mode == "data" {
		address = "data." + address
	}
	if r.Module != "" {
		address = r.Module + "." + address
	}
	return address
}

func indexSuffix(key any) string {
	switch k := key.(type) {
	case nil:
		return ""
	case string:
		return "[" + Quote(k) + "]"
	}
	return "[" + jsonval.Text(key) + "]"
}

var keyEscapes = strings.NewReplacer(
	"\n", `\n`, "\r", `\r`, "\t", `\t`, `"`, `\"`, `\`, `\\`, "${", "$${", "%{", "%%{",
)

// Quote writes a text as an HCL string, as Terraform does with a key in an address.
func Quote(key string) string {
	var out strings.Builder
	for _, r := range keyEscapes.Replace(key) {
		switch {
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return `"` + out.String() + `"`
}

// Summary is what it takes to prepare a run on a state.
type Summary struct {
	EngineVersion string `json:"terraform_version"`
	Resources     []struct {
		Provider string `json:"provider"`
	} `json:"resources"`
}

// Summarize reads that much of a state, which may be nil.
func Summarize(data []byte) (summary Summary, err error) {
	if data != nil {
		err = json.Unmarshal(data, &summary)
	}
	return summary, fault.Wrap(err, "reading state")
}

var providerSource = regexp.MustCompile(`provider\["([^"]+)"\]`)

// Providers lists the address of each one that has a resource, but for the engine's own.
func (s Summary) Providers() (addresses []string) {
	seen := map[string]bool{}
	for _, resource := range s.Resources {
		if seen[resource.Provider] {
			continue
		}
		seen[resource.Provider] = true
		match := providerSource.FindStringSubmatch(resource.Provider)
		if match != nil && !strings.HasPrefix(match[1], "terraform.io/builtin/") {
			addresses = append(addresses, match[1])
		}
	}
	return addresses
}
