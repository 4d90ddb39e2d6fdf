package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"strings"

	"cmpd/internal/api"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/git"
	"cmpd/internal/templates"
)

const migratedFrom = "Migrated from "

// migrationSource is the config provider of a migration: the repository itself, or an upload.
type migrationSource struct {
	name, url, ref, credential string

	// stored is nil if the server has none of that name. Wanted is what it is to have.
	stored *templates.ConfigProvider
	wanted templates.ConfigProvider
	// workTree is nil outside a repository, and upload where the items follow that.
	workTree *git.WorkTree
	upload   *filetree.Tree
	top      string
}

// open reads the checkout, and works out its config provider.
func (s *migrationSource) open(
	ctx context.Context, c client, options terraform.CheckoutOptions,
) (checkout *terraform.Checkout, err error) {
	if s.workTree, err = git.OpenWorkTree(ctx, options.Dir, options.Env); err != nil {
		return nil, err
	}
	follows, err := s.followsGit(ctx, c)
	if err != nil {
		return nil, err
	} else if follows {
		s.top = s.workTree.Top
	}
	if checkout, err = terraform.OpenCheckout(ctx, options, s.top); err != nil {
		return nil, err
	}
	s.top = checkout.Top
	if !follows {
		isIgnored := func(name string) bool { return s.workTree != nil && s.workTree.Ignores(path.Join(s.top, name)) }
		if s.upload, err = checkout.Upload(isIgnored); err != nil {
			return nil, fmt.Errorf("reading %s for an upload: %w", s.top, err)
		}
	}
	return checkout, s.describe(ctx, c)
}

// followsGit reports whether the source is the repository, as it stays once an earlier run has made it so.
func (s *migrationSource) followsGit(ctx context.Context, c client) (bool, error) {
	switch {
	case s.workTree == nil && s.url != "":
		return false, errors.New("--source needs a git checkout of that repository, and this folder is in none")
	case s.workTree == nil:
		return false, nil
	case s.url == "":
		_, name := s.origin(ctx, s.workTree.Top)
		stored, err := c.configProvider(ctx, cmp.Or(s.name, name))
		return stored != nil && git.IsURL(stored.Source), err
	case !git.IsURL(s.url):
		remote := s.url
		if s.url = s.workTree.Remote(ctx, remote); !git.IsURL(s.url) {
			return false, fmt.Errorf("--source: %s is neither a git URL nor a remote of this checkout", remote)
		}
	}
	if err := git.CheckURL(s.url); err != nil {
		return false, fmt.Errorf("--source: %w", err)
	}
	return true, nil
}

// origin says where a folder is from, the same in each clone, and gives a name for it.
func (s *migrationSource) origin(ctx context.Context, dir string) (where, name string) {
	if s.workTree == nil {
		return dir, filepath.Base(dir)
	}
	where = strings.TrimSuffix(cmp.Or(s.workTree.Remote(ctx, "origin"), s.workTree.Top), ".git")
	below := strings.TrimPrefix(dir, s.workTree.Top)
	return where + below, asName(path.Base(strings.ReplaceAll(where, ":", "/")) + below)
}

// configProvider gives nil if there is none of that name.
func (c client) configProvider(ctx context.Context, name string) (provider *templates.ConfigProvider, err error) {
	if err = c.get(ctx, route("config-providers", name), &provider); isNotFound(err) {
		return nil, nil
	}
	return provider, err
}

// describe refuses to give another's config provider a new source, which would change the templates of its items.
func (s *migrationSource) describe(ctx context.Context, c client) (err error) {
	where, name := s.origin(ctx, s.top)
	isNamed, description := s.name != "", migratedFrom+where+"."
	s.name = cmp.Or(s.name, name)
	if s.stored, err = c.configProvider(ctx, s.name); err != nil {
		return err
	}
	s.wanted = templates.ConfigProvider{
		Header: defs.Header{Kind: "ConfigProvider", Name: s.name, Description: description},
	}
	if s.stored != nil {
		s.wanted = *s.stored
		isOurs := s.stored.Description == description ||
			isNamed && strings.HasPrefix(s.stored.Description, migratedFrom)
		keepsSource := s.stored.Source == s.url || isNamed && s.url == "" && s.upload == nil
		isInGit := git.IsURL(s.stored.Source)
		if mayUse := isOurs || keepsSource && isInGit; !mayUse || s.upload != nil && isInGit {
			return fmt.Errorf("the config provider %s exists, and has another source: give --name", s.name)
		}
	}
	switch {
	case s.upload != nil:
		s.wanted.Source = s.upload.Digest()
	case s.url != "" && s.url != s.wanted.Source:
		s.wanted.Source, s.wanted.Ref = s.url, s.workTree.Branch(ctx)
	}
	s.wanted.Ref = cmp.Or(s.ref, s.wanted.Ref)
	s.wanted.SourceCredential = cmp.Or(s.credential, s.wanted.SourceCredential)
	return nil
}

// has reports whether the server gets a file of the checkout.
func (s *migrationSource) has(name string) bool {
	if s.upload == nil {
		return s.workTree.Tracks(path.Join(s.top, name))
	}
	_, _, has := s.upload.File(name)
	return has
}

func (s *migrationSource) String() string {
	if s.upload != nil {
		return "an upload of " + s.top
	}
	return s.wanted.Source + " at " + cmp.Or(s.wanted.Ref, "its default branch")
}

// store gives the server the source as it is today, and a warning if that is not what the checkout has.
func (s *migrationSource) store(ctx context.Context, c client) (warning string, err error) {
	isStored := s.stored != nil && *s.stored == s.wanted
	if s.upload != nil && !isStored {
		if s.wanted.Source, err = c.uploadTree(ctx, s.upload); err != nil {
			return "", err
		}
	}
	switch {
	case !isStored:
		err = c.call(ctx, http.MethodPost, "/apply", api.Batch{Definitions: []any{s.wanted}}, nil)
	case s.upload == nil:
		err = c.call(ctx, http.MethodPost, route("config-providers", s.name, "discover"), nil, nil)
	}
	if err != nil || s.upload != nil {
		return "", err
	}
	var discovery templates.Discovery
	err = c.get(ctx, route("config-providers", s.name, "discovery"), &discovery)
	if err == nil && s.workTree.Differs(ctx, discovery.Commit) {
		warning = fmt.Sprintf("cmpd plans the commit %.8s of the repository, and this checkout has other files",
			discovery.Commit)
	}
	return warning, err
}
