package designer_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheEditorsOpenForReadersAndMakeNewOnesOnlyForDesigners(t *testing.T) {
	s := Start(t)
	s.Item("text")
	readers := []func(string) (int, string){
		s.PageReader("dee", "designer"), s.PageReader("aud", "auditor"), s.PageReader("req", "requester"),
	}
	for path, want := range map[string]string{
		"/designer/scripts/TerraformDeploy":   "[200,200,403]",
		"/designer/blocks/Local%20Datacenter": "[200,200,403]",
		"/designer/scripts/Nothing":           "[404,404,403]",
		"/designer/items/text":                "[200,200,403]",
		"/designer/items/nothing":             "[404,404,403]",
		"/designer/library":                   "[200,200,403]",
		"/designer/scripts":                   "[200,403,403]",
		"/designer/blocks?from=Nothing":       "[404,403,403]",
	} {
		var statuses []int
		for _, read := range readers {
			status, _ := read(path)
			statuses = append(statuses, status)
		}
		Equal(t, path+" "+ValueOf(statuses).String(), path+" "+want)
	}
}

func TestACopyOfAScriptHasItsSourceAsText(t *testing.T) {
	s := Start(t)
	s.Script("Ours", "cloud_script", `function evaluateTemplate() { return "</textarea><b>ours"; }`)
	_, page := s.PageReader("dee", "designer")("/designer/scripts?from=Ours")
	Contains(t, page, "New script", "&lt;/textarea&gt;&lt;b&gt;ours")
	Lacks(t, "the page", page, "<b>ours")
}

func TestAStepThatNamesNoScriptIsOfferedOnlyThoseOfItsType(t *testing.T) {
	s := Start(t)
	block := strings.Replace(s.CLI("get", "block", "Local Datacenter"), "scripts.TerraformDeploy", "scripts.Nope", 1)
	_, said, _ := s.Run(block, "apply", "-f", "-")
	Contains(t, said, `there is no Script "Nope"; choose from DestroyTerraform, TerraformDeploy`+"\n")
}
