package tfconfig

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

var (
	engineFlag = flag.String("engine", "../../../../.tools/aws/bin/terraform", "the engine to compare validation with")
	seedsFlag  = flag.Int("seeds", 6, "how many values to generate for each rule")
)

// ruleCase is a line of testdata/rules.txt.
type ruleCase struct {
	kind, condition, arguments string
	values                     []any
	leftToEngine               bool
}

func ruleCases(t *testing.T) (cases []ruleCase) {
	data, err := os.ReadFile("testdata/rules.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		line, left := strings.CutPrefix(line, "?")
		fields := append(strings.Split(line, " ::"), "", "[]")
		c := ruleCase{
			kind: fields[0], condition: fields[1], arguments: strings.ReplaceAll(fields[2], ";", "\n"),
			leftToEngine: left,
		}
		if fields[3] != "" {
			if err := jsonval.Unmarshal([]byte(fields[3]), &c.values); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
		}
		cases = append(cases, c)
	}
	return cases
}

var placeholder = regexp.MustCompile(`\b[XYL]\b`)

// source declares the case under a name.
func (c ruleCase) source(name string) string {
	condition := placeholder.ReplaceAllStringFunc(c.condition, func(letter string) string {
		return map[string]string{"X": "var." + name, "Y": "var." + name + "_y", "L": "local." + name}[letter]
	})
	quoted := "${jsonencode(var." + name + ")}"
	if strings.Contains(c.arguments, "sensitive") {
		quoted = "a secret"
	}
	text := fmt.Sprintf("variable %q {\ntype = %s\n%s\n"+
		"validation {\ncondition = %s\nerror_message = \"The author refuses %s.\"\n}\n}\n",
		name, c.kind, c.arguments, condition, quoted)
	if c.uses("Y") || c.uses("L") {
		text += fmt.Sprintf("variable \"%s_y\" { type = %s }\n", name, c.kind)
	}
	if c.uses("L") {
		text += fmt.Sprintf("locals { %s = var.%[1]s_y }\n", name)
	}
	return text
}

func (c ruleCase) uses(letter string) bool {
	return slices.Contains(placeholder.FindAllString(c.condition, -1), letter)
}

const sharedLocals = "locals {\nsizes = {a = 1, b = 2}\nelsewhere = terraform.workspace\n}\n"

// trial is a case with values, and what each side made of it.
type trial struct {
	ruleCase
	name string
	// values are what the engine is given: those that Check gave back, or else those that it refused.
	values map[string]any
	misfit bool
	// ours and theirs are the author's message, where the rule is false.
	ours, theirs string
	// theirError is any other refusal.
	theirError string
}

func newTrial(t *testing.T, c ruleCase, name string, fill func(*Variable) (any, bool)) *trial {
	tr := &trial{ruleCase: c, name: name, values: map[string]any{}}
	module := read(t, "main.tf", sharedLocals+c.source(name))
	for _, v := range module.Variables {
		value, given := fill(v)
		if !given {
			continue
		}
		var problems fault.Problems
		if checked := v.Check(&problems, v.Name, value); len(problems) == 0 {
			value = checked
		}
		tr.values[v.Name], tr.misfit = value, tr.misfit || len(problems) > 0
	}
	if !tr.misfit {
		for _, failure := range module.Validate(tr.values) {
			tr.ours = failure.Message
		}
	}
	return tr
}

func runEngine(t *testing.T, dir string, args ...string) []byte {
	engine, err := filepath.Abs(*engineFlag)
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), engine, args...)
	command.Dir, command.Env = dir, []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=/dev/null", "HOME=" + dir}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if len(out) == 0 || strings.Contains(stderr.String(), "CRASH") {
		t.Fatalf("%s %s: %v\n%.3000s", engine, args[0], err, &stderr)
	}
	return out
}

var trialName = regexp.MustCompile(`\bv\d+`)

// plan fills in the engine's verdicts. An error may hide others, so what drew none is planned again, until
// a plan succeeds.
func plan(t *testing.T, trials []*trial) {
	dir := t.TempDir()
	for len(trials) > 0 {
		source, values := sharedLocals, map[string]any{}
		byName, byLine := map[string]*trial{}, make([]*trial, 1+strings.Count(source, "\n"))
		for _, tr := range trials {
			text := tr.source(tr.name)
			source, byName[tr.name] = source+text, tr
			byLine = append(byLine, slices.Repeat([]*trial{tr}, strings.Count(text, "\n"))...)
			for name, value := range tr.values {
				values[name] = value
			}
		}
		data, _ := json.MarshalIndent(values, "", " ")
		for name, content := range map[string][]byte{"main.tf": []byte(source), "values.json": data} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		out := runEngine(t, dir, "plan", "-json", "-input=false", "-lock=false", "-var-file=values.json")
		if !takeVerdicts(t, out, byName, byLine) {
			if !bytes.Contains(out, []byte(`"change_summary"`)) {
				t.Fatalf("the plan neither failed nor finished:\n%.3000s", out)
			}
			return
		}
		trials = slices.DeleteFunc(slices.Clone(trials), func(tr *trial) bool {
			return tr.theirs != "" || tr.theirError != ""
		})
	}
}

func takeVerdicts(t *testing.T, out []byte, byName map[string]*trial, byLine []*trial) (refused bool) {
	for line := range bytes.Lines(out) {
		var event struct {
			Diagnostic struct {
				Severity, Summary, Detail string
				Range                     struct {
					Filename string
					Start    struct{ Line int }
				}
			}
		}
		if json.Unmarshal(line, &event) != nil || event.Diagnostic.Severity != "error" {
			continue
		}
		d := event.Diagnostic
		tr := byName[trialName.FindString(d.Detail)]
		if tr == nil && d.Range.Filename == "main.tf" {
			tr = byLine[d.Range.Start.Line]
		}
		message, where, byRule := strings.Cut(d.Detail, "\n\nThis was checked by the validation rule at main.tf:")
		if number := 0; byRule {
			_, _ = fmt.Sscanf(where, "%d", &number)
			tr = byLine[number]
		}
		switch refused = true; {
		case tr == nil:
			t.Fatalf("an error of no case: %s", line)
		case byRule:
			tr.theirs = message
		default:
			tr.theirError = d.Summary + ": " + d.Detail
		}
	}
	return refused
}

func generateTrials(t *testing.T) (trials []*trial) {
	var about struct {
		Version string `json:"terraform_version"`
	}
	if err := json.Unmarshal(runEngine(t, t.TempDir(), "version", "-json"), &about); err != nil {
		t.Fatal(err)
	}
	ownVariableOnly := version.Must(version.NewVersion(about.Version)).LessThan(version.Must(version.NewVersion("1.9")))
	for i, c := range ruleCases(t) {
		if ownVariableOnly && (c.uses("Y") || c.uses("L") || strings.Contains(c.condition, "local.")) {
			continue
		}
		add := func(fill func(*Variable) (any, bool)) {
			trials = append(trials, newTrial(t, c, fmt.Sprint("v", len(trials)), fill))
		}
		for _, value := range c.values {
			add(func(*Variable) (any, bool) { return value, true })
		}
		for seed := range *seedsFlag {
			g := generator{rand.New(rand.NewPCG(uint64(seed), uint64(i)))}
			add(func(v *Variable) (any, bool) { return g.value(v.Type, 0), !v.HasDefault || g.IntN(5) > 0 })
		}
	}
	return trials
}

func TestValidationAgreesWithTheEngines(t *testing.T) {
	trials := generateTrials(t)
	for batch := range slices.Chunk(trials, 100) { // a plan's time grows faster than its variables
		plan(t, batch)
	}
	var accepted, refused, caught, broken, left int
	for _, tr := range trials {
		label := fmt.Sprintf("%s ::%s with %s", tr.kind, tr.condition, jsonval.Text(tr.values))
		weRefuse := tr.misfit || tr.ours != ""
		switch {
		case tr.theirs == "" && tr.theirError == "":
			if accepted++; weRefuse {
				t.Errorf("the engine accepts what we refuse: %s", label)
			}
		case weRefuse:
			refused, caught = refused+1, caught+1
			if tr.theirs != "" && tr.ours != tr.theirs {
				t.Errorf("%s: our message is %q, and the engine's %q", label, tr.ours, tr.theirs)
			}
		case tr.leftToEngine:
			left++
		case tr.theirs == "" && !strings.HasPrefix(tr.theirError, "Invalid value for input") &&
			!strings.HasPrefix(tr.theirError, "Required variable"):
			broken++
		default:
			refused++
			t.Logf("missed: %s %s", label, tr.theirError)
		}
	}
	t.Logf("%d cases: %d accepted; %d refused by a type or a rule, of which we catch %d; "+
		"left to the engine: %d errors in a condition, %d others",
		len(trials), accepted, refused, caught, broken, left)
	if caught*100 < refused*95 || caught*100 < (refused+broken+left)*85 || min(accepted, refused) < len(trials)/4 {
		t.Error("too few refusals are caught, or the cases lean to one side")
	}
}

func TestEveryFunctionHasACase(t *testing.T) {
	cases := ruleCases(t)
	for name := range functions {
		called := regexp.MustCompile(`\b` + name + `\(`)
		if !slices.ContainsFunc(cases, func(c ruleCase) bool { return called.MatchString(c.condition) }) {
			t.Errorf("testdata/rules.txt never calls %s", name)
		}
	}
}
