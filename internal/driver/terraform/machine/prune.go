package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/platform/fsutil"
)

// Prune removes the prepared folders, providers and downloaded engines that have gone unused for longer than age and
// are not in use, and gives their number. While a folder is being prepared it does nothing.
func (m *Machine) Prune(
	ctx context.Context, age time.Duration, askInUse func(context.Context) (driver.InUse, error),
) (int, error) {
	// What is taken up after the question has a later time than this.
	now := time.Now()
	inUse, err := askInUse(ctx)
	if err != nil {
		return 0, err
	}
	bin, count, err := m.takeOutUnused(inUse.Deployments, now.Add(-max(age, inUse.LongestRun)))
	if bin != "" {
		err = errors.Join(err, fsutil.RemoveAll(bin))
	}
	if err != nil {
		return 0, err
	}
	return count, nil
}

// takeOutUnused moves what is unused into a new folder in the scratch folder, which it gives also with an error.
// So each is there whole or not at all, and no order waits for the disk.
func (m *Machine) takeOutUnused(inUse []driver.Deployment, since time.Time) (bin string, count int, err error) {
	if !m.caches.TryLock() {
		return "", 0, nil
	}
	defer m.caches.Unlock()
	unused, err := m.unused(inUse, since)
	if err != nil || len(unused) == 0 {
		return "", 0, err
	}
	if err := m.Prepared.RemoveLinksTo(unused); err != nil {
		return "", 0, err
	}
	scratch := m.Prepared.DataDir.Scratch()
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return "", 0, err
	}
	if bin, err = os.MkdirTemp(scratch, ""); err != nil {
		return "", 0, err
	}
	// A parked folder may link to a provider that goes. Without it, its run only has to repeat init.
	for i, dir := range slices.Concat(m.Prepared.Parked(), unused) {
		if err := os.Rename(dir, filepath.Join(bin, strconv.Itoa(i))); err != nil {
			return bin, 0, err
		}
		m.removeEmptyParents(dir)
	}
	return bin, len(unused), nil
}

// removeEmptyParents is for the store, which would seem to have a provider for as long as its folders are there.
func (m *Machine) removeEmptyParents(dir string) {
	store := m.Prepared.Providers.Dir()
	for parent := filepath.Dir(dir); strings.HasPrefix(parent, store+"/"); parent = filepath.Dir(parent) {
		if os.Remove(parent) != nil {
			return
		}
	}
}

// unused lists prepared folders first, so that a removal that is cut short leaves none without its providers.
func (m *Machine) unused(inUse []driver.Deployment, since time.Time) ([]string, error) {
	versionInUse := map[string]bool{}
	for _, deployment := range inUse {
		versionInUse[deployment.TemplateVersion] = deployment.TemplateVersion != ""
	}
	var unused []string
	inUse = slices.Clone(inUse)
	for dir, origin := range m.Prepared.Origins() {
		isSpent := driver.IsUnpublished(origin.TemplateVersion) && isUnusedSince(dir, time.Now().Add(-keepUnpublished))
		if (isSpent || isUnusedSince(dir, since)) && !versionInUse[origin.TemplateVersion] {
			unused = append(unused, dir)
		} else {
			inUse = append(inUse, driver.Deployment(origin))
		}
	}
	store, kept := m.Prepared.Providers.Dir(), map[string]bool{}
	for _, deployment := range inUse {
		// Another driver's lock file is in another format.
		if deployment.Engine != "" && !slices.Contains(binaries.Names(), deployment.Engine) {
			continue
		}
		locked, err := lockfile.Parse(deployment.LockFile)
		if err != nil {
			return nil, fmt.Errorf("reading a lock file that is in use: %w", err)
		}
		for _, provider := range locked {
			kept[providers.InMirror(store, provider)] = true
		}
		if deployment.Engine == binaries.Terraform {
			kept[filepath.Join(m.Binaries.Downloads(), deployment.EngineVersion)] = true
		}
	}
	for _, dir := range append(fsutil.Glob(store, "*/*/*/*/"+providers.Platform), m.Binaries.Downloaded()...) {
		if isUnusedSince(dir, since) && !kept[dir] {
			unused = append(unused, dir)
		}
	}
	return unused, nil
}

// keepUnpublished is the longest that the folder of unpublished code goes unused. No later plan will take it.
const keepUnpublished = time.Hour

func isUnusedSince(dir string, since time.Time) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && info.ModTime().Before(since)
}
