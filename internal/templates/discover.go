package templates

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/postgres"
	"cmpd/internal/templates/snapshot"
	"cmpd/internal/templates/tfconfig"

	"github.com/jackc/pgx/v5"
)

// config is the configuration files that a template reaches, by folder and name.
type config map[string]map[string][]byte

// found is a folder with Terraform files.
type found struct {
	path, version, err string
	warnings           []string
	config             config
	isRoot             bool
}

var (
	hiddenFolder = regexp.MustCompile(`(^|/)\.[^/]`)
	// A module that only its examples and tests call is still meant to be used on its own.
	showsUse = regexp.MustCompile(`(^|/)(examples?|tests?|fixtures|wrappers)(/|$)`)
)

func hasFile(files map[string][]byte, test func(name string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), test)
}

// scan reads every module of a source. One that is broken comes with its error.
func scan(source *snapshot.Snapshot) []*found {
	terraform, tofu := &tfconfig.Reader{Source: source.Config}, &tfconfig.Reader{Source: source.Config, Tofu: true}
	paths, linked := source.Paths(), source.LinkTargets()
	hasTofu := slices.ContainsFunc(paths, isTofuFile)
	var all []*found
	called := map[string]bool{}
	for _, dir := range source.Folders() {
		files := source.Config(dir)
		if hiddenFolder.MatchString(dir) || !hasFile(files, tfconfig.IsModuleFile) {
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
		t := &found{path: dir, warnings: append([]string{}, module.Warnings...), config: config{}}
		if err != nil {
			t.err = err.Error()
		}
		for _, folder := range reached {
			t.config[folder] = source.Config(folder)
			called[folder] = called[folder] || folder != dir && !showsUse.MatchString(dir)
		}
		t.version = source.DigestOf(dir, slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return t.ignores(name, linked) }))
		all = append(all, t)
	}
	for _, t := range all {
		t.isRoot = !called[t.path]
	}
	return all
}

func isTofuFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu")
}

// ignores reports whether a file can't matter to the template, so that a change to another
// template, or to its README, makes no new version of this one. Any other file may be read by it.
func (t *found) ignores(name string, linked []string) bool {
	_, reached := t.config[path.Dir(name)]
	base := path.Base(name)
	if reached || !tfconfig.IsModuleFile(base) && !strings.EqualFold(base, "README.md") && base != ".terraform.lock.hcl" {
		return false
	}
	return !slices.ContainsFunc(linked, func(target string) bool { return target == name || target == path.Dir(name) })
}

// queueTemplates makes what was read the newest templates of a config provider.
func (s *Service) queueTemplates(batch *pgx.Batch, provider string, r reading) error {
	batch.Queue(`UPDATE templates SET newest = false WHERE config_provider = $1 AND newest`, provider)
	for _, t := range r.templates {
		sealed, err := s.key.SealJSON("template "+t.version, t.config)
		if err != nil {
			return err
		}
		batch.Queue(`
			INSERT INTO template_versions (version, snapshot, path, sealed_config, error, warnings) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (version) DO UPDATE SET error = $5, warnings = $6`,
			t.version, r.digest, postgres.Text(t.path), sealed, postgres.Text(t.err), t.warnings)
		batch.Queue(`
			INSERT INTO templates (config_provider, path, version, newest, is_root) VALUES ($1, $2, $3, true, $4)
			ON CONFLICT (config_provider, path, version) DO UPDATE SET newest = true, is_root = $4`,
			provider, postgres.Text(t.path), t.version, t.isRoot)
	}
	return nil
}
