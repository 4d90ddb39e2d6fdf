package checks

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/sarif"
	"cmpd/internal/policy"
)

// shownOutput is how many of the last bytes that a program has printed a finding has.
const shownOutput = 1500

var (
	sarifName = regexp.MustCompile(`(?i)\.sarif(\.json)?$`)
	colours   = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
)

// reading turns what one check has left into findings.
type reading struct {
	check *policy.Check
	input Input
	plan  planFile
}

func (r reading) finding(message string) policy.Finding {
	return policy.Finding{Source: r.check.Name, Kind: policy.KindCheck, Action: r.check.Action, Message: message}
}

// findings has one for each way in which the program has failed, and then its results.
func (r reading) findings(end ending, files map[string][]byte) (found []policy.Finding) {
	log := readLogs(files)
	// Only a program that is given the template can have read a comment in it.
	if r.check.TrustTemplate || !r.check.ReadsTemplate() {
		log.Results = slices.DeleteFunc(log.Results, func(result sarif.Result) bool { return result.IsSkippedInSource })
	}
	// Most tools exit with an error when they have found something. Without a result, that has another cause.
	if end.Failure == "" && end.ExitCode != 0 && len(log.Results) == 0 {
		end.Failure = fmt.Sprintf("it exited with status %d", end.ExitCode)
	}
	if end.Failure != "" {
		found = append(found, r.finding(strings.TrimSuffix(end.Failure+": "+r.lastWords(end.Printed), ": ")))
	}
	for _, failure := range log.Failures {
		found = append(found, r.finding(failure))
	}
	seen := map[policy.Finding]bool{}
	for _, result := range log.Results {
		if finding := r.fromResult(result); !seen[finding] {
			found, seen[finding] = append(found, finding), true
		}
	}
	return found
}

// readLogs reads each file that is SARIF, whatever its name. One that only has such a name is a failure.
func readLogs(files map[string][]byte) (all sarif.Log) {
	for _, name := range defs.Keys(files) {
		log, err := sarif.Parse(files[name])
		if err != nil && sarifName.MatchString(name) {
			log.Failures = []string{fmt.Sprintf("its file %s can't be read as SARIF: %s", name, err)}
		}
		all.Results, all.Failures = append(all.Results, log.Results...), append(all.Failures, log.Failures...)
	}
	return all
}

// lastWords masks before it cuts, since what is left of a secret that has been cut is not recognized.
func (r reading) lastWords(printed string) string {
	text := strings.TrimSpace(r.input.Redactor.Text(colours.ReplaceAllString(r.input.Redactor.Text(printed), "")))
	if len(text) > shownOutput {
		return "…" + strings.ToValidUTF8(text[len(text)-shownOutput:], "")
	}
	return text
}

func (r reading) fromResult(result sarif.Result) policy.Finding {
	// A short secret is masked only where it stands alone.
	finding := r.finding(cmp.Or(r.input.Redactor.Text(result.Message), result.Rule, "a result with no message"))
	if !strings.Contains(finding.Message, result.Rule) {
		finding.Message = result.Rule + ": " + finding.Message
	}
	if !result.IsSerious {
		finding.Action = policy.Warn
	}
	_, inTemplate, isTemplates := strings.Cut(result.File, templateName+"/")
	isPlans := !isTemplates && path.Base(result.File) == planName
	if isPlans {
		finding.Address = r.plan.addressAt(result.Line)
	}
	finding.Address = cmp.Or(r.knownAddress(result.Names), finding.Address)
	if finding.Address == "" {
		finding.Address = policy.AddressIn(result.Message, r.input.Plan.Judged.Resources)
	}
	if result.File = cmp.Or(inTemplate, result.File); !isPlans && result.File != "" {
		finding.Message += " (" + result.Place() + ")"
	}
	if result.IsSkippedInSource {
		finding.Message += " (the template skips this, and the check does not trust it)"
	}
	return finding
}

// knownAddress gives the first name that is the address of a resource in the plan; empty if none is.
func (r reading) knownAddress(names []string) string {
	for _, name := range names {
		isNamed := func(c driver.Change) bool { return c.Address == name }
		if slices.ContainsFunc(r.input.Plan.Judged.Resources, isNamed) ||
			slices.ContainsFunc(r.plan.resources, func(o object) bool { return o.address == name }) {
			return name
		}
	}
	return ""
}
