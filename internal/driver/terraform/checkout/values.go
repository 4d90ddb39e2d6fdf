package checkout

import (
	"fmt"
	"slices"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/textfile"
)

// Values are those that a root module has been applied with.
type Values struct {
	// All has each variable that is set anywhere but in its default.
	All map[string]any
	// From names the files and variables of the environment that they are from.
	From []string
	// ownFile has, for each value from a file that the engine loads unasked, that file.
	ownFile map[string]string
	files   []string
}

// NotIn gives those that a source lacks. The others stay the template's own, so that a commit can still change them.
func (v Values) NotIn(has func(file string) bool) map[string]any {
	lacking := map[string]any{}
	for name, value := range v.All {
		if file := v.ownFile[name]; file == "" || !has(file) {
			lacking[name] = value
		}
	}
	return lacking
}

// valuesOf reads them in the engine's order, in which the later win.
func (c *Checkout) valuesOf(r *Root, label, workspace string) (Values, error) {
	v := Values{All: map[string]any{}, ownFile: map[string]string{}}
	for _, variable := range r.module.Variables {
		name := "TF_VAR_" + variable.Name
		if text, isSet := c.options.lookupEnv(name); isSet {
			value, err := r.module.ParseVariable(variable.Name, text)
			if err != nil {
				return v, err
			}
			v.All[variable.Name], v.From = value, append(v.From, name)
		}
	}
	own, named := r.ownValueFiles(), r.valueFilesNamed(label)
	if label == "" || workspace != defaultWorkspace {
		named = append(named, r.valueFilesNamed(workspace)...)
	}
	for _, option := range c.options.VarFiles {
		if file := c.namedFile(option, r, workspace); file != "" {
			named = append(named, file)
		}
	}
	for i, file := range slices.Concat(own, named) {
		values, err := c.readValues(file)
		if err != nil {
			return v, err
		}
		for name, value := range values {
			if r.module.Variable(name) == nil {
				continue // the engine only warns of it
			}
			if v.All[name], v.ownFile[name] = value, ""; i < len(own) {
				v.ownFile[name] = file
			}
		}
		if !slices.Contains(v.files, file) {
			v.files, v.From = append(v.files, file), append(v.From, c.shortName(r, file))
		}
	}
	return v, nil
}

// shortName gives a file as seen from its root module, or else from the user's folder.
func (c *Checkout) shortName(r *Root, file string) string {
	if slices.Contains(r.files, file) {
		return r.within(file)
	}
	return c.belowDir(file)
}

func (c *Checkout) readValues(name string) (map[string]any, error) {
	data, err := textfile.Read(c.onDisk(name))
	if err != nil {
		return nil, fmt.Errorf("reading values: %w", err)
	}
	return tfconfig.ParseValues(c.belowDir(name), data)
}
