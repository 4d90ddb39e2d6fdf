package terraform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/registry"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/git"
)

// networkOf names a place, and is empty for the workers. What one place has downloaded runs nowhere else: its machines
// are trusted with their own accounts only.
func networkOf(place driver.Place) string {
	if place.IsWorker() {
		return ""
	}
	return " at " + cmp.Or(place.Address, place.Pool)
}

// variantOf names the modules that an engine in a network downloads for a template with these values.
func variantOf(engine, network string, template *driver.Template, values map[string]any) string {
	engine += network
	if needed := initVariables(template, values); needed != nil {
		return fmt.Sprintf("%s %x", engine, sha256.Sum256(needed))
	}
	return engine
}

// movableOrigins lists the downloaded modules whose address may come to mean other code; nil if there are none.
func movableOrigins(template *driver.Template, downloads *filetree.Tree) []byte {
	var all, movable []tfspec.Origin
	data, _, _ := downloads.File(tfspec.OriginsFile)
	_ = json.Unmarshal(data, &all) // without them, nothing is known to move
	module := moduleOf(template.Schema)
	for _, origin := range all {
		if origin.Version == "" {
			if ref := gitSource(origin.Source).Ref; ref == "" || !strings.HasPrefix(origin.Commit, ref) {
				movable = append(movable, origin)
			}
			continue
		}
		for _, source := range module.FromRegistry() {
			if registry.Same(source, origin.Source) {
				origin.Constraints = append(origin.Constraints, module.Constraints(source)...)
			}
		}
		origin.Constraints = slices.DeleteFunc(origin.Constraints, func(constraint string) bool {
			return !registry.MayMoveFrom(constraint, origin.Version)
		})
		if len(origin.Constraints) > 0 {
			movable = append(movable, origin)
		}
	}
	if movable == nil {
		return nil
	}
	return []byte(jsonval.Text(movable))
}

// gitSource reads a module's address as init has recorded it: git::URL//FOLDER?ref=REF.
func gitSource(address string) git.Source {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(address, "git::"), "?")
	query, _ := url.ParseQuery(rawQuery) // init has taken it
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		address, _, _ = strings.Cut(address, "//")
	} else {
		rest, _, _ = strings.Cut(rest, "//")
		address = scheme + "://" + rest
	}
	return git.Source{URL: address, Ref: query.Get("ref")}
}

// Moved asks each git repository and registry.
func (d Driver) Moved(ctx context.Context, recorded []byte, auth git.Auth, scratch string) (string, error) {
	var origins []tfspec.Origin
	if err := json.Unmarshal(recorded, &origins); err != nil {
		return "", fmt.Errorf("reading where the modules came from: %w", err)
	}
	var moved []string
	var failures []error
	for _, origin := range origins {
		now, err := d.meaningOf(ctx, origin, auth, scratch)
		if err != nil {
			failures = append(failures, err)
		} else if now != origin.Version+origin.Commit {
			moved = append(moved, origin.Source+" is at "+now)
		}
	}
	return strings.Join(moved, "\n"), errors.Join(failures...)
}

// meaningOf gives the version or the commit that init would download today.
func (d Driver) meaningOf(ctx context.Context, origin tfspec.Origin, auth git.Auth, scratch string) (string, error) {
	if origin.Version == "" {
		source := gitSource(origin.Source)
		if source.Auth = auth; git.CheckURL(source.URL) != nil {
			return origin.Commit, nil // it may hold a password, which an error would show
		}
		return git.Commit(ctx, scratch, source)
	}
	if d.machine == nil || d.machine.Prepared.Providers.Offline {
		return origin.Version, nil
	}
	return registry.Newest(ctx, origin.Source, origin.Version, origin.Constraints, auth)
}
