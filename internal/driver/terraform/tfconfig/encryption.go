package tfconfig

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/format/jsonval"
)

// readsOthers is the part of an encryption block that is about other stacks' states, and has to stay.
const readsOthers = "remote_state_data_sources"

func (f *folder) decryptsOthers() bool {
	return slices.ContainsFunc(f.encryption, func(b *hcl.Block) bool {
		content, _, _ := b.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: readsOthers}}})
		return len(content.Blocks) > 0
	})
}

// ReadInClear gives the override that lets these instances of terraform_remote_state read a state which is not
// encrypted. It is empty for a module that decrypts none.
func (m *Module) ReadInClear(addresses []string) string {
	if len(addresses) == 0 || !m.root.decryptsOthers() {
		return ""
	}
	// OpenTofu names an instance by its address, less these words.
	shorten := strings.NewReplacer("data."+RemoteStateType+".", "", "module.", "")
	text := "terraform {\n  encryption {\n    method \"unencrypted\" \"cmpd\" {}\n    " + readsOthers + " {\n"
	for _, address := range addresses {
		text += "      remote_state_data_source " + overrides.Quote(shorten.Replace(address)) +
			" { method = method.unencrypted.cmpd }\n"
	}
	return text + "    }\n  }\n}\n"
}

// repairEncryption takes out what would have OpenTofu encrypt its state and plans, which cmpd could then not read.
// An override can't: a setting that enforces it would stay.
func (f *folder) repairEncryption(repairs map[string][]byte) {
	anyReadsOthers := f.decryptsOthers()
	for _, b := range f.encryption {
		name := b.DefRange.Filename
		if repairs[name] == nil {
			repairs[name] = slices.Clone(f.files[path.Base(name)])
		}
		body, isNative := b.Body.(*hclsyntax.Body)
		switch {
		case !isNative:
			repairs[name] = withoutEncryption(repairs[name], anyReadsOthers)
		case !anyReadsOthers:
			blank(repairs[name], hcl.RangeBetween(b.DefRange, body.Range()))
		default:
			for _, inner := range body.Blocks {
				if inner.Type == "state" || inner.Type == "plan" {
					blank(repairs[name], inner.Range())
				}
			}
		}
	}
}

// blank leaves all else at its line and offset.
func blank(file []byte, where hcl.Range) {
	for i := where.Start.Byte; i < where.End.Byte; i++ {
		if file[i] != '\n' {
			file[i] = ' '
		}
	}
}

func withoutEncryption(file []byte, keepsRest bool) []byte {
	whole, _ := jsonval.Decode(file) // it has been parsed
	// In JSON a block is an object, or a list of them.
	eachBlock := func(parent any, name string, edit func(map[string]any)) {
		blocks, isList := jsonval.At(parent, name).([]any)
		if !isList {
			blocks = []any{jsonval.At(parent, name)}
		}
		for _, b := range blocks {
			if object, ok := b.(map[string]any); ok {
				edit(object)
			}
		}
	}
	eachBlock(whole, "terraform", func(settings map[string]any) {
		eachBlock(settings, "encryption", func(encryption map[string]any) {
			delete(encryption, "state")
			delete(encryption, "plan")
		})
		if !keepsRest {
			delete(settings, "encryption")
		}
	})
	return []byte(jsonval.Text(whole))
}
