package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/engine"
)

// Demand is what an item, or a group of live stacks, needs in order to run.
type Demand struct {
	// Who is such as "the item web".
	Who    string
	Engine engine.Need
	// Providers have a version and hashes only if those are settled.
	Providers []engine.Provider
}

// Machine is where engines run.
type Machine struct {
	// Runner is offline, whatever the server is, so that nothing is asked of the network.
	Runner *engine.Runner
	// Offline is the server's own setting.
	Offline bool
	Demands []Demand
}

// grouped holds who has each problem, so that it is told once.
type grouped struct {
	findings []Finding
	who      map[Finding][]string
}

func (g *grouped) add(who, problem, mend string) {
	finding := Finding{problem, mend}
	if g.who == nil {
		g.who = map[Finding][]string{}
	}
	if g.who[finding] == nil {
		g.findings = append(g.findings, finding)
	}
	g.who[finding] = append(g.who[finding], who)
}

func (g *grouped) tell(c *Check) {
	const shown = 3
	for _, finding := range g.findings {
		who := g.who[finding]
		if len(who) > shown {
			who = append(who[:shown], "and others")
		}
		c.Find(fmt.Sprintf("for %s: %s", strings.Join(who, ", "), finding.Problem), finding.Mend)
	}
}

// Engines checks that those at hand run, and that each demand has one.
func (m Machine) Engines(ctx context.Context) *Check {
	c := &Check{Name: "engines"}
	engines, broken := m.Runner.Installed(ctx)
	for _, path := range broken {
		c.Find(path+" does not run", "Make it executable, or replace it with a build for this machine. If cmpd downloaded it, remove its folder.")
	}
	var paths []string
	for _, e := range engines {
		if !slices.Contains(paths, e.Path) {
			c.Note("%s at %s", e, e.Path)
		}
		paths = append(paths, e.Path)
	}
	for _, dir := range m.Runner.EngineDirs {
		if !slices.ContainsFunc(slices.Concat(paths, broken), func(path string) bool { return filepath.Dir(path) == dir }) {
			c.Find("--engine-dir "+dir+" has neither terraform nor tofu", "Name the folder that holds the program itself.")
		}
	}
	const mend = "Put such an engine on PATH or in an --engine-dir."
	var unmet grouped
	downloads := len(engines) == 0 && !m.Offline
	for _, demand := range m.Demands {
		switch err := m.Runner.Check(ctx, demand.Engine); {
		case err == nil:
		case demand.Engine.Name == engine.Terraform && !m.Offline:
			downloads = true
		default:
			problem, _, _ := strings.Cut(err.Error(), ". Put one")
			unmet.add(demand.Who, problem, mend)
		}
	}
	if unmet.tell(c); len(engines) == 0 && m.Offline && unmet.findings == nil {
		c.Find("there is neither terraform nor tofu, and --offline forbids downloading one", "Put one on PATH or in an --engine-dir.")
	} else if downloads {
		c.Note("an order that finds no fitting Terraform here will try to download one")
	}
	return c
}
