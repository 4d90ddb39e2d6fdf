package e2e

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/cli"
	. "cmpd/internal/server/servertest"
)

var (
	fencedBlock  = regexp.MustCompile("(?ms)^ *```([^\n]*)\n(.*?)^ *```$")
	codeSpan     = regexp.MustCompile("`([^`]+)`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingLine  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	pageInCode   = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
)

func proseOf(page string) string {
	return fencedBlock.ReplaceAllString(string(Must(os.ReadFile(InCheckout(page)))), "")
}

// linkWorks reports whether a file of the checkout exists, and has the heading that the link names.
func linkWorks(link string) bool {
	file, anchor, _ := strings.Cut(link, "#")
	if exists := Exists(InCheckout(file)); !exists || anchor == "" {
		return exists
	}
	for _, heading := range headingLine.FindAllStringSubmatch(proseOf(file), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range manualPaths() {
		if page != "README.md" && !strings.Contains(proseOf("README.md"), "]("+page+")") {
			t.Errorf("README.md does not list %s", page)
		}
		for _, link := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(proseOf(page), ""), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := path.Join(path.Dir(page), cmp.Or(file, path.Base(page))) + "#" + anchor
			if !strings.Contains(file, ":") && !linkWorks(target) {
				t.Errorf("%s links to %s, which is not there", page, link[1])
			}
		}
	}
}

func TestTheManualHasThePagesThatTheCodeNames(t *testing.T) {
	t.Parallel()
	checkout := os.DirFS(InCheckout("."))
	check := func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		for _, link := range pageInCode.FindAll(Must(fs.ReadFile(checkout, file)), -1) {
			if !linkWorks(string(link)) {
				t.Errorf("%s names %s, which is not there", file, link)
			}
		}
		return nil
	}
	for _, top := range strings.Fields("cmd internal web examples scripts packaging Dockerfile docker-compose.yml") {
		NoErrors(t, fs.WalkDir(checkout, top, check))
	}
}

var (
	quotedOrComment = regexp.MustCompile(`(?m)'[^']*'|"[^"]*"|(^| )#.*`)
	// cmpdCommand captures the arguments of cmpd, where it is the program that a line of shell runs.
	cmpdCommand = regexp.MustCompile(
		`(?m)(?:^|[;|&(]) *(?:\w+=\S* +|sudo (?:-u \S+ )?|docker compose (?:exec|run) (?:-\S+ )*\S+ )*cmpd +([^;|&)\n]*)`)
	commandWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// unknownIn gives the first command or flag in these arguments that cmpd does not have.
func unknownIn(arguments []string) string {
	root := cli.Command(cli.Console{Env: os.LookupEnv})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	command, rest, _ := root.Find(arguments) // rest tells what it did not find
	if len(rest) > 0 && command.HasSubCommands() && commandWord.MatchString(rest[0]) {
		return rest[0]
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	for _, argument := range rest {
		name, _, _ := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		if strings.HasPrefix(argument, "--") && commandWord.MatchString(name) && command.Flag(name) == nil ||
			len(argument) == 2 && argument[1:] == name && command.Flags().ShorthandLookup(name) == nil {
			return argument
		}
	}
	return ""
}

func TestTheManualShowsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	Equal(t, []string{unknownIn([]string{"ordre"}), unknownIn([]string{"token", "make"}),
		unknownIn([]string{"order", "x", "--stak"}), unknownIn([]string{"apply", "-f", "-", "--dry-run"})},
		`["ordre","make","--stak",""]`)
	for _, page := range manualPaths() {
		var scripts []string
		for _, block := range fencedBlock.FindAllStringSubmatch(string(Must(os.ReadFile(InCheckout(page)))), -1) {
			if block[1] == "sh" {
				scripts = append(scripts, strings.ReplaceAll(block[2], "\\\n", " "))
			}
		}
		for _, span := range codeSpan.FindAllStringSubmatch(proseOf(page), -1) {
			scripts = append(scripts, strings.ReplaceAll(span[1], "\n", " "))
		}
		for _, script := range scripts {
			for _, match := range cmpdCommand.FindAllStringSubmatch(quotedOrComment.ReplaceAllString(script, " _"), -1) {
				if unknown := unknownIn(strings.Fields(match[1])); unknown != "" {
					t.Errorf("%s has cmpd %s, and there is no %s", page, match[1], unknown)
				}
			}
		}
	}
}
