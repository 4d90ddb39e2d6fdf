package engine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// defaultHosts is what each engine puts before a provider's or module's address that has no host.
var defaultHosts = map[string]string{Terraform: "registry.terraform.io", Tofu: "registry.opentofu.org"}

func quote(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))
}

// mirroredIn lists the providers in a filesystem mirror, as HOST/NAMESPACE/TYPE.
func mirroredIn(dir string) []string {
	addresses, _ := fs.Glob(os.DirFS(dir), "*.*/*/*")
	return slices.DeleteFunc(addresses, func(address string) bool {
		info, err := os.Stat(filepath.Join(dir, address))
		return err != nil || !info.IsDir()
	})
}

// linkForTofu shows the providers that a mirror has for Terraform under OpenTofu's host too, in the folder view.
func linkForTofu(mirror, view string) error {
	from, to := filepath.Join(mirror, defaultHosts[Terraform]), filepath.Join(view, defaultHosts[Tofu])
	unpacked, _ := fs.Glob(os.DirFS(from), "*/*/*/"+platform)
	packed, _ := fs.Glob(os.DirFS(from), "*/*/*_"+platform+".zip")
	for _, name := range append(unpacked, packed...) {
		if exists(filepath.Join(to, name)) {
			continue
		}
		if err := os.MkdirAll(filepath.Join(to, path.Dir(name)), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// mirrors gives the filesystem mirrors for an init, the store first. It may make one in the private folder.
func (r *Runner) mirrors(engine Engine, private string) ([]string, error) {
	mirrors := append([]string{r.store()}, r.ProviderDirs...)
	if engine.Name == Tofu {
		view := filepath.Join(private, "mirror")
		for _, mirror := range r.ProviderDirs {
			if err := linkForTofu(mirror, view); err != nil {
				return nil, err
			}
		}
		if exists(view) {
			mirrors = append(mirrors, view)
		}
	}
	return mirrors, os.MkdirAll(r.store(), 0o700)
}

// cliConfig tells the engine where providers and modules come from. A provider that a --provider-dir has is looked for nowhere else.
func (r *Runner) cliConfig(mirrors []string, tokens map[string]string) []byte {
	out := []byte("disable_checkpoint = true\nprovider_installation {\n")
	var local []string
	for i, dir := range mirrors {
		out = fmt.Appendf(out, "  filesystem_mirror { path = %s }\n", quote(dir))
		for _, address := range mirroredIn(dir) {
			if i > 0 {
				local = append(local, quote(address))
			}
		}
	}
	switch exclude := strings.Join(local, ", "); {
	case r.Offline:
	case r.NetworkMirror != "":
		out = fmt.Appendf(out, "  network_mirror {\n    url = %s\n    exclude = [%s]\n  }\n", quote(r.NetworkMirror), exclude)
	default:
		out = fmt.Appendf(out, "  direct { exclude = [%s] }\n", exclude)
	}
	out = append(out, "}\n"...)
	for host, token := range tokens {
		out = fmt.Appendf(out, "credentials %s { token = %s }\n", quote(host), quote(token))
	}
	if r.Offline {
		// A module from git may itself call one from the registry.
		for _, host := range defaultHosts {
			out = fmt.Appendf(out, "host %q { services = {} }\n", host)
		}
	}
	return out
}
