package tfconfig

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/backends"
)

// One block may stand for many instances that read different states, so an override can't simply name a file. It has
// a table instead, in which the engine looks each instance up by what the block's own expressions come to. Where the
// engine works out something else than cmpd has, the run therefore fails, and takes no other stack's outputs.
const redirect = `data %[1]q %[2]q {
  backend   = [for file in [%[3]s] : file == "" ? %[4]s : "local"][0]
  workspace = [for file in [%[3]s] : file == "" ? %[5]s : "default"][0]
  config    = [for file in [%[3]s] : [{ path = file }, %[6]s][file == "" ? 1 : 0]][0]
}
`

// Redirect gives an override that has each instance read a local file, by the instance's place in the list. One whose
// file is empty reads as it is written. So does one that is not in the list, if the list may not be complete.
func (r *RemoteState) Redirect(files []string, complete bool) string {
	var settings []string
	for _, one := range r.Instances {
		settings = append(settings, backends.Settings(one.Backend.Type)...)
	}
	slices.Sort(settings)
	settings = slices.Compact(settings)
	rows := map[string]bool{}
	for i, one := range r.Instances {
		if complete = complete && one.Doubt == ""; one.Doubt == "" {
			rows[fmt.Sprintf("%q = %q", one.key(settings), files[i])] = true
		}
	}
	table := "{ " + strings.Join(slices.Sorted(maps.Keys(rows)), ", ") + " }"
	backend, workspace, config := r.written("backend"), r.written("workspace"), r.written("config")
	key := fmt.Sprintf("[for it in [{ backend = %s, workspace = %s, config = %s }] : %s][0]",
		backend, workspace, config, keyExpression(settings))
	file := table + "[" + key + "]"
	if !complete {
		file = fmt.Sprintf(`lookup(%s, %s, "")`, table, key)
	}
	return fmt.Sprintf(redirect, RemoteStateType, r.block.name, file, backend, workspace, config)
}

func (r *RemoteState) written(name string) string { return r.folder.written(r.block.attributes[name]) }

// key is a digest, since a setting may hold a password.
func (one RemoteInstance) key(settings []string) string {
	parts := []string{one.Backend.Type, cmp.Or(one.Backend.Workspace, "default")}
	for _, name := range settings {
		text, given := asText(settingIn(one.config, name))
		if given {
			text = "=" + text
		}
		parts = append(parts, text)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

// keyExpression is key, for the engine.
func keyExpression(settings []string) string {
	parts := []string{"it.backend", `coalesce(it.workspace, "default")`}
	for _, name := range settings {
		parts = append(parts, `try("=${it.config.`+name+`}", "")`)
	}
	return `sha256(join("\n", [` + strings.Join(parts, ", ") + "]))"
}
