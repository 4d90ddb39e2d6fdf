package checkup

import (
	"context"
	"path/filepath"
	"slices"

	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform/binaries"
)

// Engines checks that those at hand run, and that each demand has one.
func Engines(ctx context.Context, finder *binaries.Finder, demands []Demand) *doctor.Check {
	c := &doctor.Check{Name: "engines"}
	installed, broken := finder.Installed(ctx)
	for _, path := range broken {
		c.Find(path+" does not run",
			"Make it executable, or replace it with a build for this machine. "+
				"If cmpd downloaded it, remove its folder.")
	}
	var paths []string
	for _, binary := range installed {
		if !slices.Contains(paths, binary.Path) {
			c.Note("%s at %s", binary, binary.Path)
		}
		paths = append(paths, binary.Path)
	}
	paths = append(paths, broken...)
	for _, dir := range finder.Dirs {
		if !slices.ContainsFunc(paths, func(path string) bool { return filepath.Dir(path) == dir }) {
			c.Find("--engine-dir "+dir+" has neither terraform nor tofu",
				"Name the folder that holds the program itself.")
		}
	}
	var unmet unmetDemands
	downloads := len(installed) == 0 && !finder.Offline
	for _, demand := range demands {
		switch err := finder.CheckInstalled(ctx, demand.Engine); {
		case err == nil:
		case demand.Engine.Name == binaries.Terraform && !finder.Offline:
			downloads = true
		default:
			unmet.add(demand.Who, err.Error(), "Put such an engine on PATH or in an --engine-dir.")
		}
	}
	unmet.report(c)
	if len(installed) == 0 && finder.Offline && unmet.findings == nil {
		c.Find("there is neither terraform nor tofu, and --offline forbids downloading one",
			"Put one on PATH or in an --engine-dir.")
	} else if downloads {
		c.Note("an order that finds no fitting Terraform here will try to download one")
	}
	return c
}
