package providers

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/platform/fsutil"
)

// What each engine puts before a provider's or module's address that has no host.
const (
	terraformHost = "registry.terraform.io"
	tofuHost      = "registry.opentofu.org"
)

// Addresses gives those under which an engine finds a provider in a provider folder, its own first.
func Addresses(engine, source string) []string {
	source = strings.ToLower(source)
	if strings.Count(source, "/") == 0 {
		source = "hashicorp/" + source
	}
	host := terraformHost
	if engine == binaries.Tofu {
		host = tofuHost
	}
	if strings.Count(source, "/") == 1 {
		source = host + "/" + source
	}
	if rest, ok := strings.CutPrefix(source, tofuHost+"/"); ok && engine == binaries.Tofu {
		return []string{source, terraformHost + "/" + rest}
	}
	return []string{source}
}

// addressesIn lists the providers in a filesystem mirror, as HOST/NAMESPACE/TYPE.
func addressesIn(mirror string) []string {
	addresses, _ := fs.Glob(os.DirFS(mirror), "*.*/*/*")
	return slices.DeleteFunc(addresses, func(address string) bool {
		info, err := os.Stat(filepath.Join(mirror, address))
		return err != nil || !info.IsDir()
	})
}

// Mirrors gives the filesystem mirrors for an init, the store first. It may make one in the private folder.
func (s Store) Mirrors(engine, private string) ([]string, error) {
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return nil, err
	}
	mirrors := append([]string{s.Dir()}, s.MirrorDirs...)
	if engine != binaries.Tofu {
		return mirrors, nil
	}
	view := filepath.Join(private, "mirror")
	for _, mirror := range s.MirrorDirs {
		if err := linkForTofu(mirror, view); err != nil {
			return nil, err
		}
	}
	if fsutil.Exists(view) {
		mirrors = append(mirrors, view)
	}
	return mirrors, nil
}

// linkForTofu shows the providers that a mirror has for Terraform under OpenTofu's host too, in the folder view.
func linkForTofu(mirror, view string) error {
	from, to := filepath.Join(mirror, terraformHost), filepath.Join(view, tofuHost)
	unpacked, _ := fs.Glob(os.DirFS(from), "*/*/*/"+Platform)
	packed, _ := fs.Glob(os.DirFS(from), "*/*/*_"+Platform+".zip")
	for _, name := range append(unpacked, packed...) {
		if fsutil.Exists(filepath.Join(to, name)) {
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

// CLIConfig tells the engine where providers and modules come from. It takes what Mirrors gave, and the tokens of
// registries by their host. A provider that a --provider-dir has is looked for nowhere else.
func (s Store) CLIConfig(mirrors []string, tokens map[string]string) []byte {
	quote := overrides.Quote
	out := []byte("disable_checkpoint = true\nprovider_installation {\n")
	for _, dir := range mirrors {
		out = fmt.Appendf(out, "  filesystem_mirror { path = %s }\n", quote(dir))
	}
	var mirrored []string
	for _, dir := range mirrors[1:] {
		for _, address := range addressesIn(dir) {
			mirrored = append(mirrored, quote(address))
		}
	}
	switch exclude := strings.Join(mirrored, ", "); {
	case s.Offline:
	case s.NetworkMirror != "":
		const block = "  network_mirror {\n    url = %s\n    exclude = [%s]\n  }\n"
		out = fmt.Appendf(out, block, quote(s.NetworkMirror), exclude)
	default:
		out = fmt.Appendf(out, "  direct { exclude = [%s] }\n", exclude)
	}
	out = append(out, "}\n"...)
	for host, token := range tokens {
		out = fmt.Appendf(out, "credentials %s { token = %s }\n", quote(host), quote(token))
	}
	if s.Offline {
		// A module from git may itself call one from the registry.
		for _, host := range []string{terraformHost, tofuHost} {
			out = fmt.Appendf(out, "host %q { services = {} }\n", host)
		}
	}
	return out
}

// IsLinkToMirror reports whether a link below a root module is init's own to a provider in the store or a
// --provider-dir.
func (s Store) IsLinkToMirror(root, link string) bool {
	within, ok := strings.CutPrefix(link, InstalledDir(root)+"/")
	if !ok || filepath.Base(within) != Platform {
		return false
	}
	target, err := os.Stat(link)
	if err != nil {
		return false
	}
	_, belowHost, _ := strings.Cut(within, "/")
	for _, mirror := range append([]string{s.Dir()}, s.MirrorDirs...) {
		for _, name := range []string{within, filepath.Join(terraformHost, belowHost)} {
			if mirrored, err := os.Stat(filepath.Join(mirror, name)); err == nil && os.SameFile(mirrored, target) {
				return true
			}
		}
	}
	return false
}
