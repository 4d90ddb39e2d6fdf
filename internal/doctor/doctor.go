// Package doctor looks at what a server depends on, changes none of it, and says how to mend what is wrong.
package doctor

import "fmt"

// Check is what was seen of one thing.
type Check struct {
	Name string `json:"name"`
	// Notes say what is as it should be.
	Notes    []string  `json:"notes,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	// Warnings are what a server can run with, and its operator should know.
	Warnings []Finding `json:"warnings,omitempty"`
	// Skipped says what an earlier finding kept from being checked.
	Skipped string `json:"skipped,omitempty"`
}

// Finding is something wrong.
type Finding struct {
	Problem string `json:"problem"`
	Mend    string `json:"mend"`
}

// Note adds something that is as it should be.
func (c *Check) Note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// Warn adds a warning.
func (c *Check) Warn(problem, mend string) { c.Warnings = append(c.Warnings, Finding{problem, mend}) }

// Find adds a finding.
func (c *Check) Find(problem, mend string) { c.Findings = append(c.Findings, Finding{problem, mend}) }
