package templates

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Template is what discovery has found at one path of a source.
type Template struct {
	ConfigProvider string   `json:"config_provider"`
	Path           string   `json:"path"`
	Version        string   `json:"version"`
	Engine         string   `json:"engine" doc:"The one that an item gets unless it names another."`
	Error          string   `json:"error" doc:"Why it can't be ordered; empty if it can."`
	Warnings       []string `json:"warnings" nullable:"false"`
	GitName
}

// List gives the newest version of each root module, of one config provider or of all.
func (s *Service) List(
	ctx context.Context, caller auth.Caller, provider string, page postgres.Page,
) (list postgres.List[Template], err error) {
	if err := caller.Require(auth.ReadDefinitions); err != nil {
		return list, err
	}
	if provider != "" {
		if _, err := s.Providers.Get(ctx, s.pool, provider); err != nil {
			return list, err
		}
	}
	return listNewest(ctx, s.pool, provider, page)
}

var commitStart = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// match gives the newest version, or those that a name may mean: a tag, the start of a digest, or that of a commit.
func match(ctx context.Context, db postgres.DB, provider, path, name string) (found []Template, err error) {
	if name == "" || strings.HasPrefix(name, DigestPrefix) {
		return matchVersions(ctx, db, provider, path, name)
	}
	if found, err = matchTag(ctx, db, provider, path, name); err != nil || len(found) > 0 {
		return found, err
	}
	found, err = matchVersions(ctx, db, provider, path, DigestPrefix+name)
	if err != nil || len(found) > 0 || !commitStart.MatchString(name) {
		return found, err
	}
	return matchCommit(ctx, db, provider, path, name)
}

// Find gives a version of a config provider's template: the newest, or the one that is named.
func (s *Service) Find(ctx context.Context, db postgres.DB, provider, path, version string) (Template, error) {
	matches, err := match(ctx, db, provider, path, version)
	switch {
	case err != nil:
		return Template{}, err
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Template{}, fault.New(fault.NotFound, "several versions of the template %s start with %s", path, version)
	case version != "":
		tags, err := listTags(ctx, db, provider, path)
		return Template{}, cmp.Or(err, fault.New(fault.NotFound,
			"the template %s has no version %s among those that discovery has read%s",
			path, version, fault.Suggest(version, tags)))
	}
	const shown = 20
	paths, err := listPaths(ctx, db, provider)
	if err != nil {
		return Template{}, err
	}
	has := "it has no templates at all"
	if len(paths) > shown {
		has = fmt.Sprintf("it has %d templates%s", len(paths), fault.Suggest(path, paths))
	} else if len(paths) > 0 {
		has = "the templates found are: " + strings.Join(paths, ", ")
	}
	return Template{}, fault.New(fault.NotFound,
		"the source of %s has no Terraform files in %q, and no template of that name; %s", provider, path, has)
}

// Readme gives the Markdown beside a template version, as discovery last found it.
func (s *Service) Readme(ctx context.Context, provider, path, version string) ([]byte, error) {
	sealed, err := selectReadme(ctx, s.pool, provider, path, version)
	if err != nil || sealed == nil {
		return nil, err
	}
	return s.key.Open("readme "+version, sealed)
}

// Usable is Find for an item. Where that follows the newest, and the newest is gone or broken, it gives the last that
// was good, and trouble says what is wrong with the newest.
func (s *Service) Usable(
	ctx context.Context, db postgres.DB, provider, path, pin, engine string,
) (found Template, trouble string, err error) {
	found, err = s.Find(ctx, db, provider, path, pin)
	switch {
	case pin != "" || err == nil && (found.Error == "" || s.runsWith(ctx, db, found, engine)):
		return found, "", err
	case err == nil:
		trouble = "is broken: " + found.Error
	case fault.CodeOf(err) == fault.NotFound:
		trouble = "is gone from the source"
	default:
		return found, "", err
	}
	good, errGood := selectLastGood(ctx, db, provider, path)
	if errGood != nil || len(good) == 0 {
		return found, trouble, cmp.Or(errGood, err)
	}
	return good[0], trouble, nil
}

// runsWith reports whether the mistake of a version is in a file that only another engine reads.
func (s *Service) runsWith(ctx context.Context, db postgres.DB, found Template, engine string) bool {
	template, err := s.ReadFound(ctx, db, found, engine)
	return err == nil && template.Incomplete == ""
}
