package terraform

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/prepared"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
)

// installedModules gives a Run that has the modules which only init finds, if one of them may read another state.
// That none does is found out once for a version.
func (d Driver) installedModules(ctx context.Context, request driver.Request) (run tfconfig.Run, err error) {
	template := request.Template
	if !template.Downloads || request.Place.IsService() {
		return run, nil
	}
	variant := variantOf(request.Settings.Engine, networkOf(request.Place), template, request.Variables)
	key := template.Version + " " + variant
	if _, known := d.readingNoState.Load(key); known {
		return run, nil
	}
	downloads, err := template.Source.Downloads(ctx, variant)
	if err != nil || downloads == nil {
		return run, err
	}
	files := filetree.New()
	if moduleOf(template.Schema).HasComputedSource {
		if files, err = template.Source.Files(ctx); err != nil {
			return run, fmt.Errorf("unpacking the template: %w", err)
		}
	}
	source := func(dir string) map[string][]byte {
		if below, ok := strings.CutPrefix(dir, prepared.ModulesDir(template.Path)+"/"); ok {
			return downloads.Config(below)
		}
		return files.Config(dir)
	}
	installed, readsStates := map[string]string{}, false
	for call, dir := range prepared.InstalledDirs(downloads) {
		installed[call] = path.Join(template.Path, dir)
		for _, text := range source(installed[call]) {
			readsStates = readsStates || bytes.Contains(text, []byte(tfconfig.RemoteStateType))
		}
	}
	if !readsStates {
		if !request.Speculative {
			d.readingNoState.Store(key, true)
		}
		return run, nil
	}
	reader := &tfconfig.Reader{Source: source, Tofu: request.Settings.Engine == binaries.Tofu}
	return tfconfig.Run{Installed: installed, Reader: reader}, nil
}
