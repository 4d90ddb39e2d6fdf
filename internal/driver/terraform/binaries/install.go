package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"

	"cmpd/internal/platform/fsutil"
)

// Mirror is where Terraform is downloaded from. The zero value is HashiCorp's own site.
type Mirror struct {
	URL string
	// PublicKey is the armored key that signs the checksums. Empty, it is HashiCorp's.
	PublicKey string

	mu       sync.Mutex
	listed   []*releases.ExactVersion
	listedAt time.Time
}

// newest gives the newest release that meets the constraints, or nil.
func (m *Mirror) newest(ctx context.Context, constraints version.Constraints) (*releases.ExactVersion, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.listedAt) > 10*time.Minute {
		sources, err := (&releases.Versions{
			Product: product.Terraform, ApiBaseURL: m.URL, ListTimeout: 10 * time.Second,
			Install: releases.InstallationOptions{ArmoredPublicKey: m.PublicKey, Timeout: 10 * time.Minute},
		}).List(ctx)
		if err != nil {
			return nil, err
		}
		m.listed, m.listedAt = nil, time.Now()
		for _, source := range sources {
			m.listed = append(m.listed, source.(*releases.ExactVersion))
		}
	}
	for _, release := range slices.Backward(m.listed) {
		if release.Version.Prerelease() == "" && meets(release.Version, constraints) {
			return new(*release), nil
		}
	}
	return nil, nil
}

// forUnpublished starts the name of a download's folder if it is for a Need that IsUnpublished.
const forUnpublished = "unpublished-"

// Downloads is the folder of the engines that cmpd has installed.
func (f *Finder) Downloads() string { return filepath.Join(f.DataDir.Path, "engines") }

// Downloaded lists the folder of each, which is named by its version.
func (f *Finder) Downloaded() []string { return fsutil.Glob(f.Downloads(), "*") }

// install downloads a release into a new folder, and runs it before it takes its place. hc-install
// swallows a checksum's mismatch, and then fails only because the folder has no program.
func (f *Finder) install(ctx context.Context, release *releases.ExactVersion, need Need) (Binary, error) {
	dir := filepath.Join(f.Downloads(), release.Version.String())
	if need.IsUnpublished {
		dir = filepath.Join(f.Downloads(), forUnpublished+release.Version.String())
	}
	err := f.DataDir.BuildOnce(ctx, dir, func(temporary string) error {
		release.InstallDir, release.LicenseDir = temporary, temporary
		path, err := release.Install(ctx)
		if errors.Is(err, os.ErrNotExist) {
			return errors.New("the download does not match its signed checksum")
		} else if err != nil {
			return err
		}
		actual, err := f.askVersion(ctx, path)
		if err != nil {
			return err
		}
		if !actual.Equal(release.Version) {
			return fmt.Errorf("the program says that it is %s", actual)
		}
		return f.DataDir.Share(temporary, dir)
	})
	if err != nil {
		return Binary{}, fmt.Errorf("installing terraform %s: %w", release.Version, err)
	}
	return Binary{Terraform, filepath.Join(dir, Terraform), release.Version}, nil
}
