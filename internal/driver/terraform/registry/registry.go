// Package registry asks a module registry which versions it has.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"

	"cmpd/internal/platform/git"
)

// Same reports whether a template's address of a module is the one that init has recorded, which has the host.
func Same(written, recorded string) bool {
	return strings.HasSuffix("/"+strings.ToLower(recorded), "/"+strings.ToLower(written))
}

// MayMoveFrom reports whether a constraint allows a version, and others too. An empty one allows all.
func MayMoveFrom(constraint, chosen string) bool {
	v, err := version.NewVersion(chosen)
	_, isRange := version.NewVersion(strings.TrimLeft(constraint, "= "))
	return err == nil && isRange != nil && allows(constraint, v)
}

func allows(constraint string, v *version.Version) bool {
	constraints, err := version.NewConstraint(constraint)
	return constraint == "" && v.Prerelease() == "" || err == nil && constraints.Check(v)
}

// Newest gives the newest version of HOST/NAMESPACE/NAME/PROVIDER that meets all the constraints. The chosen one does.
func Newest(ctx context.Context, address, chosen string, constraints []string, auth git.Auth) (string, error) {
	address, _, _ = strings.Cut(address, "//")
	host, name, _ := strings.Cut(address, "/")
	newest, err := version.NewVersion(chosen)
	if err != nil {
		return "", err
	}
	offered, err := versionsOf(ctx, host, name, auth)
	if err != nil {
		return "", fmt.Errorf("asking for the versions of %s: %w", address, err)
	}
	for _, text := range offered {
		v, err := version.NewVersion(text)
		refuses := func(constraint string) bool { return !allows(constraint, v) }
		if err == nil && v.GreaterThan(newest) && !slices.ContainsFunc(constraints, refuses) {
			newest, chosen = v, text
		}
	}
	return chosen, nil
}

func versionsOf(ctx context.Context, host, name string, auth git.Auth) (versions []string, err error) {
	top := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	var services struct {
		Modules string `json:"modules.v1"`
	}
	if err := get(ctx, top, auth, &services); err != nil {
		return nil, err
	}
	modules, err := top.Parse(services.Modules)
	if err != nil {
		return nil, err
	}
	var list struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	if err := get(ctx, modules.JoinPath(name, "versions"), auth, &list); err != nil {
		return nil, err
	}
	for _, module := range list.Modules {
		for _, v := range module.Versions {
			versions = append(versions, v.Version)
		}
	}
	return versions, nil
}

var client = &http.Client{Timeout: 30 * time.Second}

func get(ctx context.Context, address *url.URL, auth git.Auth, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	if token := auth.TokensByHost()[address.Host]; token != "" && address.Scheme == "https" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", reply.Status)
	}
	return json.NewDecoder(io.LimitReader(reply.Body, 32<<20)).Decode(into)
}
