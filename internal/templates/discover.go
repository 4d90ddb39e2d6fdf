package templates

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// maxReadme is how many bytes of a README are kept for showing.
const maxReadme = 256 << 10

// config is the configuration files that a template reaches, by folder and name.
type config map[string]map[string][]byte

// found is a folder with Terraform files.
type found struct {
	// dir is where it runs. It differs from path for a link to a folder.
	path, dir, version, err string
	warnings                []string
	config                  config
	readme                  []byte
	isRoot                  bool
}

var (
	hiddenFolder = regexp.MustCompile(`(^|/)\.[^/]`)
	// A module that only its examples and tests call is still meant to be used on its own.
	showsUse = regexp.MustCompile(`(^|/)(_?examples?|samples?|demos?|docs?|tests?|fixtures|wrappers)(/|$)`)
)

func hasFile(files map[string][]byte, test func(name string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), test)
}

// scan reads every module of a source. One that is broken comes with its error.
func scan(source *filetree.Tree) []*found {
	terraform, tofu := &tfconfig.Reader{Source: source.Config}, &tfconfig.Reader{Source: source.Config, Tofu: true}
	paths := source.Paths()
	hasTofu := slices.ContainsFunc(paths, isTofuFile)
	var all []*found
	called := map[string]bool{}
	for _, dir := range source.Folders() {
		files := source.Config(dir)
		if !hasFile(files, tfconfig.IsModuleFile) {
			continue
		}
		module, err := terraform.Read(dir)
		reached := module.Folders
		if hasTofu {
			asTofu, errAsTofu := tofu.Read(dir)
			reached = append(reached, asTofu.Folders...)
			if hasFile(files, isTofuFile) {
				module, err = asTofu, errAsTofu
			}
		}
		t := &found{path: dir, dir: dir, warnings: append([]string{}, module.Warnings...), config: config{}, readme: source.Readme(dir)}
		if err != nil {
			t.err = err.Error()
		}
		for _, folder := range reached {
			t.config[folder] = source.Config(folder)
			folder = source.Resolve(folder)
			called[folder] = called[folder] || folder != dir && folder != "." && !showsUse.MatchString(dir)
		}
		t.version = source.DigestOf(dir, slices.DeleteFunc(slices.Clone(paths), t.ignorer(source)))
		all = append(all, t)
	}
	byDir := map[string]*found{}
	for _, t := range all {
		byDir[t.dir] = t
	}
	for _, name := range paths {
		if target := byDir[source.Resolve(name)]; target != nil {
			linked := *target
			linked.path, all = name, append(all, &linked)
		}
	}
	for _, t := range all {
		t.isRoot = !called[t.dir] && !hiddenFolder.MatchString(t.path)
	}
	return all
}

func isTofuFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu")
}

// ignorer tells the files that can't matter to the template, so that a change to another template,
// or to a README, makes no new version of this one. Any other file may be read by it.
func (t *found) ignorer(source *filetree.Tree) func(name string) bool {
	reached, readsReadme := map[string]bool{}, false
	for dir, files := range t.config {
		reached[source.Resolve(dir)] = true
		for name, text := range files {
			reached[source.Resolve(path.Join(dir, name))] = true
			readsReadme = readsReadme || bytes.Contains(text, []byte("/README.md\""))
		}
	}
	return func(name string) bool {
		base := path.Base(name)
		return !reached[name] && !reached[path.Dir(name)] &&
			(tfconfig.IsModuleFile(base) || base == ".terraform.lock.hcl" || base == "README.md" && !readsReadme)
	}
}

// queueTemplates makes what was read the newest templates of a config provider.
func (s *Service) queueTemplates(batch *pgx.Batch, provider string, r reading) error {
	batch.Queue(`UPDATE templates SET newest = false WHERE config_provider = $1 AND newest`, provider)
	for _, t := range r.templates {
		if err := s.queueVersion(batch, t, r.digest); err != nil {
			return err
		}
		batch.Queue(`
			INSERT INTO templates (config_provider, path, version, newest, is_root, sealed_readme) VALUES ($1, $2, $3, true, $4, $5)
			ON CONFLICT (config_provider, path, version) DO UPDATE SET newest = true, is_root = $4, sealed_readme = $5`,
			provider, postgres.Text(t.path), t.version, t.isRoot, s.key.Seal("readme "+t.version, t.readme[:min(len(t.readme), maxReadme)]))
	}
	return nil
}

// queueVersion stores a template's version, whose files are in the snapshot with that digest.
func (s *Service) queueVersion(batch *pgx.Batch, t *found, digest string) error {
	sealed, err := s.key.SealJSON("template "+t.version, t.config)
	if err != nil {
		return err
	}
	batch.Queue(`
		INSERT INTO template_versions (version, snapshot, path, sealed_config, error, warnings) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (version) DO UPDATE SET error = $5, warnings = $6`,
		t.version, digest, postgres.Text(t.dir), sealed, postgres.Text(t.err), t.warnings)
	return nil
}
