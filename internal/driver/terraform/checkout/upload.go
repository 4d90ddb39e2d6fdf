package checkout

import (
	"path"

	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
)

// Upload gives the files that become the source. More people may read a template than a stack's values, so it leaves
// out what git ignores, the settings of backends, and each file of values but those that the engine loads unasked and
// that set no sensitive variable.
func (c *Checkout) Upload(isIgnored func(name string) bool) (*filetree.Tree, error) {
	harmless, secret, ofBackend := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, r := range c.allRoots {
		for _, name := range r.files {
			ofBackend[name] = r.isBackendFile(name)
		}
		for _, option := range c.options.BackendConfig {
			ofBackend[c.namedFile(option, r, defaultWorkspace)] = true
		}
		for _, name := range r.ownValueFiles() {
			// Several roots may link to one file.
			target := c.resolve(name)
			harmless[name], harmless[target] = target, target
			secret[target] = secret[target] || isIgnored(target) || c.setsSecret(r, name)
		}
	}
	return filetree.ForUploadWithout(c.Top, func(name string) bool {
		base := path.Base(name)
		switch {
		case varFile.MatchString(name):
			return harmless[name] == "" || secret[harmless[name]] || isIgnored(name)
		case ofBackend[name] || backendFile.MatchString(base):
			return true
		}
		// Git often ignores these, and the plan would be another without them.
		isNeeded := (tfconfig.IsModuleFile(base) || base == lockfile.Name) && !isIgnored(path.Dir(name))
		return isIgnored(name) && !isNeeded
	})
}

// setsSecret is true, too, where that can't be told.
func (c *Checkout) setsSecret(r *Root, file string) bool {
	values, err := c.readValues(file)
	for name := range values {
		if variable := r.module.Variable(name); variable != nil && variable.Sensitive {
			return true
		}
	}
	return err != nil || r.Err != nil
}
