// Package checkup is the doctor's look at the engines and providers of a machine. It changes nothing, and asks
// nothing of the network.
package checkup

import (
	"fmt"
	"strings"

	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
)

// Demand is what an item, or a group of live stacks, needs in order to run.
type Demand struct {
	// Who is such as "the item web".
	Who    string
	Engine binaries.Need
	// Providers have a version and hashes only if those are settled.
	Providers []lockfile.Provider
}

// unmetDemands holds who has each problem, so that it is told once.
type unmetDemands struct {
	findings []doctor.Finding
	who      map[doctor.Finding][]string
}

func (u *unmetDemands) add(who, problem, mend string) {
	finding := doctor.Finding{Problem: problem, Mend: mend}
	if u.who == nil {
		u.who = map[doctor.Finding][]string{}
	}
	if u.who[finding] == nil {
		u.findings = append(u.findings, finding)
	}
	u.who[finding] = append(u.who[finding], who)
}

func (u *unmetDemands) report(c *doctor.Check) {
	const shown = 3
	for _, finding := range u.findings {
		who := u.who[finding]
		if len(who) > shown {
			who = append(who[:shown], "and others")
		}
		c.Find(fmt.Sprintf("for %s: %s", strings.Join(who, ", "), finding.Problem), finding.Mend)
	}
}
