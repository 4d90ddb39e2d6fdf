package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

var writeManual = flag.Bool("write-manual", false, "write the output of each replayed command into its page")

func TestTheManualsCommands(t *testing.T) {
	replayPages(t, func(p manualPage) bool { return !p.needsTools() && !p.needs("aws-provider") })
}

// Engines is in the name because moto and the providers are installed with them.
func TestTheManualsCommandsWithTheEnginesTools(t *testing.T) {
	replayPages(t, func(p manualPage) bool { return p.needsTools() && !p.needs("aws-provider") })
}

func TestPeerTheManualsCommands(t *testing.T) {
	replayPages(t, func(p manualPage) bool { return p.needs("aws-provider") })
}

func replayPages(t *testing.T, chosen func(manualPage) bool) {
	t.Parallel()
	for _, path := range manualPaths() {
		page := readManualPage(t, path)
		if !chosen(page) || !slices.ContainsFunc(page.steps, func(s manualStep) bool { return s.shown }) {
			continue
		}
		t.Run(strings.TrimSuffix(filepath.Base(path), ".md"), func(t *testing.T) {
			t.Parallel()
			page.replay(t)
		})
	}
}

// manualPaths lists the pages, from the top of the checkout.
func manualPaths() []string {
	paths := []string{"README.md"}
	for _, path := range Must(filepath.Glob(InCheckout("docs/*.md"))) {
		paths = append(paths, "docs/"+filepath.Base(path))
	}
	return paths
}

// manualPage is a page of the manual, with what it has a shell do. docs/testing.md describes the format.
type manualPage struct {
	path  string
	lines []string
	steps []manualStep
	// wants and serveFlags are the words of its replay and serve comments.
	wants, serveFlags []string
}

// manualStep is one command of a console block, a file to write, or the commands of a setup comment.
type manualStep struct {
	script string
	// shown is set for a command of a console block, whose output is the page's lines[from:to].
	shown    bool
	from, to int
	anyOrder bool
}

func (p manualPage) needs(what string) bool { return slices.Contains(p.wants, what) }

func (p manualPage) needsTools() bool { return p.needs("moto") || p.needs("small-providers") }

var (
	blockOrComment = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$|^<!-- *(replay:|serve:|setup|any order)(.*?)-->")
	indentedBlock  = regexp.MustCompile("(?m)^ +```(console|.*title=)")
	fileTitle      = regexp.MustCompile(`title="([^"]+)"`)
	hereDocument   = regexp.MustCompile(`[^<]<<-? *['"]?(\w+)`)
)

func readManualPage(t *testing.T, path string) manualPage {
	text := string(Must(os.ReadFile(InCheckout(path))))
	if indentedBlock.MatchString(text) {
		t.Errorf("%s has an indented block, which would not be replayed", path)
	}
	page, anyOrder := manualPage{path: path, lines: strings.Split(text, "\n")}, false
	for _, at := range blockOrComment.FindAllStringIndex(text, -1) {
		match := blockOrComment.FindStringSubmatch(text[at[0]:at[1]])
		info, body, comment, rest := match[1], match[2], match[3], match[4]
		switch title := fileTitle.FindStringSubmatch(info); {
		case comment == "replay:":
			page.wants = append(page.wants, strings.Fields(rest)...)
		case comment == "serve:":
			page.serveFlags = append(page.serveFlags, strings.Fields(rest)...)
		case comment == "setup":
			page.steps = append(page.steps, manualStep{script: rest})
		case comment == "any order":
			anyOrder = true
		case title != nil:
			page.steps = append(page.steps, manualStep{script: scriptToWrite(title[1], body)})
		case info == "console":
			line := strings.Count(text[:at[0]], "\n") + 1
			page.readCommands(t, line, line+strings.Count(body, "\n"), anyOrder)
			anyOrder = false
		}
	}
	return page
}

func scriptToWrite(path, content string) string {
	script := fmt.Sprintf("mkdir -p %s && cat > %s <<'END OF FILE'\n%sEND OF FILE", filepath.Dir(path), path, content)
	if strings.HasPrefix(content, "#!") {
		script += "\nchmod +x " + path
	}
	return script
}

// readCommands adds a step for each command in lines[at:end].
func (p *manualPage) readCommands(t *testing.T, at, end int, anyOrder bool) {
	if !strings.HasPrefix(p.lines[at], "$ ") {
		t.Fatalf("%s:%d: a console block starts with a command", p.path, at+1)
	}
	for at < end {
		script := strings.TrimPrefix(p.lines[at], "$ ")
		for at++; at < end && commandGoesOn(script); at++ {
			script += "\n" + p.lines[at]
		}
		step := manualStep{script: script, shown: true, from: at, anyOrder: anyOrder}
		for at < end && !strings.HasPrefix(p.lines[at], "$ ") {
			at++
		}
		step.to = at
		p.steps = append(p.steps, step)
	}
}

func commandGoesOn(script string) bool {
	if match := hereDocument.FindStringSubmatch(script); match != nil {
		return !strings.HasSuffix(script, "\n"+match[1])
	}
	return strings.HasSuffix(script, `\`) || strings.HasSuffix(script, "|") || strings.HasSuffix(script, "&&")
}

// replay runs the page, and holds each command's output to what the page shows.
func (p manualPage) replay(t *testing.T) {
	shell := newManualShell(t, p)
	var rewritten []string
	copied := 0
	for i, result := range shell.run(p.steps) {
		step, where := p.steps[i], fmt.Sprintf("%s:%d", p.path, p.steps[i].from)
		if !step.shown {
			continue
		}
		shown, printed := p.lines[step.from:step.to], result.lines()
		transcript := fmt.Sprintf("$ %s\n%s", step.script, strings.Join(printed, "\n"))
		switch {
		case outputMatches(shown, printed, step.anyOrder):
			if testing.Verbose() {
				fmt.Fprintln(t.Output(), transcript)
			}
		case *writeManual:
			t.Logf("%s is rewritten from:\n%s", where, transcript)
			shown = rewriteOutput(shown, printed)
		default:
			t.Errorf("%s shows:\n%s\n\nThe replay gave this, which -write-manual puts into the page:\n%s",
				where, strings.Join(shown, "\n"), transcript)
		}
		Lacks(t, where, strings.Join(shown, "\n"), shell.localPaths...)
		rewritten, copied = slices.Concat(rewritten, p.lines[copied:step.from], shown), step.to
	}
	if rewritten = append(rewritten, p.lines[copied:]...); !t.Failed() && !slices.Equal(rewritten, p.lines) {
		Rewrite(t, InCheckout("."), p.path, strings.Join(rewritten, "\n"))
	}
}
