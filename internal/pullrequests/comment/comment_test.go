package comment_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"cmpd/internal/driver"
	"cmpd/internal/forge"
	"cmpd/internal/orders"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/pullrequests/comment"
)

var roomy = forge.Limit{Most: 65536}

func planned(name string, order orders.Order) comment.Stack {
	order.Status = orders.Succeeded
	return comment.Stack{Name: name, Result: "Planned.", Order: &order}
}

func TestEqualPlansAreGroupedAndFindingsStandBesideTheirResource(t *testing.T) {
	order := orders.Order{
		Changes: []driver.Change{
			{Address: "aws_eip.a", Action: driver.Create, Attributes: []driver.Attribute{{Path: "id", After: driver.KnownAfterApply}, {Path: "vpc", After: true}}},
			{Address: "aws_db.b", Action: driver.Replace, Attributes: []driver.Attribute{{Path: "name", Before: "x", After: "y", ForcesReplacement: true}, {Path: "password", Before: seal.Mask, After: seal.Mask}}},
			{Address: "aws_vpc.c", Action: driver.Delete, Attributes: []driver.Attribute{{Path: "id", Before: "vpc-1"}}},
		},
		OutputChanges: []driver.Attribute{{Path: "ip", After: driver.KnownAfterApply}},
		Report: policy.Report{Findings: []policy.Finding{
			{Source: "tags", Kind: policy.KindPolicy, Action: policy.Warn, Message: "It has no owner.", Address: "aws_db.b"},
			{Source: "friday", Kind: policy.KindPolicy, Action: policy.Warn, Message: "It is Friday."},
		}},
	}
	c := comment.Comment{Mark: "<!-- m -->", Headline: "Plan of abc", Notes: []string{"4 stacks."}, URL: "https://cmpd.example/p"}
	c.Add(planned("quiet", orders.Order{}))
	c.Add(planned("eu", order))
	c.Add(planned("us", order))
	c.Add(comment.Stack{Name: "old", Result: "Failed.", NeedsLook: true, Refusal: "size: this is required"})
	want := strings.ReplaceAll(`<!-- m -->

### Plan of abc

4 stacks.

| Stacks | Result | Changes |
|---|---|---|
| 'old' | Failed. |  |
| 'eu', 'us' | Planned. | 1 to create, 1 to delete, 1 to replace; **findings: 2** |
| 'quiet' | Planned. | none |

<details><summary><code>old</code></summary>

'''diff
! size: this is required
'''

</details>

<details><summary><code>eu</code>, <code>us</code></summary>

'''diff
# the policy friday warns: It is Friday.
- replace aws_db.b
#   the policy tags warns: It has no owner.
-     name = "x" # forces replacement
+     name = "y" # forces replacement
-     password = (sensitive)
+     password = (sensitive)
+ create aws_eip.a
+     vpc = true
- delete aws_vpc.c
! outputs
+     ip = (known after apply)
'''

</details>

[See all of it in cmpd](https://cmpd.example/p)
`, "'", "`")
	if got := c.Text(roomy); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestEachStackOfAGroupLinksToItsOwnOrder(t *testing.T) {
	var c comment.Comment
	for _, name := range []string{"eu", "us"} {
		c.Add(comment.Stack{Name: name, Result: "Awaiting approval.", URL: "https://cmpd.example/" + name})
	}
	const want = "| [`eu`](https://cmpd.example/eu), [`us`](https://cmpd.example/us) | Awaiting approval. |"
	if got := c.Text(roomy); !strings.Contains(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestLongValuesAreShownWhereTheyDiffer(t *testing.T) {
	same := strings.Repeat("é", 5000)
	var c comment.Comment
	for _, after := range []string{"new", "other"} {
		c.Add(planned(after, orders.Order{Changes: []driver.Change{{Address: "a.b", Action: driver.Update, Attributes: []driver.Attribute{{Path: "script", Before: same + "old", After: same + after}}}}}))
	}
	if got := c.Text(roomy); !strings.Contains(got, `éold"`) || !strings.Contains(got, `énew"`) || !strings.Contains(got, `éother"`) {
		t.Errorf("got\n%s", got)
	}
}

func TestALargePlanLosesItsValuesFirstAndLeavesRoomForOthers(t *testing.T) {
	var large orders.Order
	for i := range 400 {
		large.Changes = append(large.Changes, driver.Change{Address: fmt.Sprintf("a.b[%d]", i), Action: driver.Create, Attributes: []driver.Attribute{{Path: "text", After: strings.Repeat("語", 300)}}})
	}
	var c comment.Comment
	c.Add(planned("large", large))
	c.Add(planned("small", orders.Order{Changes: []driver.Change{{Address: "c.d", Action: driver.Create, Attributes: []driver.Attribute{{Path: "size", After: 3}}}}}))
	for _, limit := range []forge.Limit{roomy, {Most: 65536, InBytes: true}} {
		got := c.Text(limit)
		if size := limit.Size(got); size > limit.Most || size < limit.Most-1500 {
			t.Errorf("with %+v it has the size %d", limit, size)
		}
		for _, part := range []string{"+ create a.b[399]\n", "+     size = 3\n", "# Lines left out for want of room: "} {
			if !strings.Contains(got, part) {
				t.Errorf("with %+v it lacks %q", limit, part)
			}
		}
	}
}

func TestAThousandDifferentPlansFit(t *testing.T) {
	var c comment.Comment
	for i := range 1000 {
		c.Add(planned(fmt.Sprint("stack-", i), orders.Order{Changes: []driver.Change{{Address: fmt.Sprint("a.b", i), Action: driver.Create}}}))
	}
	c.Add(comment.Stack{Name: "last", Result: "Failed.", NeedsLook: true, Refusal: "no"})
	if got := c.Text(roomy); roomy.Size(got) > roomy.Most || !strings.Contains(got, "| `last` | Failed.") || !strings.Contains(got, "no room for here: 901.") {
		t.Errorf("got\n%s", got)
	}
}

// canary is in each piece of a user's text.
const canary = "CANARY"

var anyText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"```", "````", "~~~", "`", "\n", "\r", "\r\n", "\n\n", "\n```\n", "\r```\r", "\u2028", "\u0085", "\v", "\f", "\x00", "\xff", "\u202e",
		"</details>", "</code>", "<!--", "-->", "<img src=x>", "@everybody", " @acme/team ", "#1", "|", "\\", "[a](b)", "![a](b)",
		"\n/merge\n", "\n>>>\n", "\n# ", "\n    ", "https://example.com", strings.Repeat("🌈", 700),
	})), 0, 6).Draw(t, "pieces")
	return strings.Join(pieces, rapid.SampledFrom([]string{"", canary}).Draw(t, "between")) + canary
})

func drawStack(t *rapid.T) comment.Stack {
	draw := func() string { return anyText.Draw(t, "text") }
	order := &orders.Order{Status: orders.AwaitingApproval, Error: draw()}
	for range rapid.IntRange(0, 3).Draw(t, "changes") {
		attributes := []driver.Attribute{{Path: draw(), Before: draw(), After: map[string]any{draw(): draw()}}}
		change := driver.Change{Address: draw(), PreviousAddress: draw(), Action: driver.Action(draw()), Attributes: attributes}
		order.Changes, order.OutputChanges = append(order.Changes, change), attributes
		order.Findings = append(order.Findings, policy.Finding{Source: draw(), Message: draw(), Address: change.Address}, policy.Finding{Message: draw(), Address: draw()})
		order.Approvals = append(order.Approvals, orders.Approval{Policy: draw(), Message: draw(), Decision: orders.Pending})
	}
	return comment.Stack{Name: strings.ReplaceAll(draw(), canary, "x"), Result: "Planned.", Refusal: draw(), Order: order}
}

var (
	ownHTML = regexp.MustCompile(`^(<!-- m -->|</details>|<details><summary><code>[\w.-]+</code>(, <code>[\w.-]+</code>)*( and \d+ more)?</summary>)\n$`)
	// GitLab looks for quick actions and quotes line by line, and not with its Markdown parser.
	commandOrControl = regexp.MustCompile(`(?m)^\s*(/|>>>)|[\r\x00\v\f\x{85}\x{2028}\x{202e}]`)
)

func TestNoTextBreaksOutOfItsBlockOrOverTheLimit(t *testing.T) {
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	rapid.Check(t, func(t *rapid.T) {
		c := comment.Comment{Mark: "<!-- m -->", Headline: "Plan", Error: anyText.Draw(t, "error"), URL: "https://cmpd.example/p"}
		for range rapid.IntRange(1, 4).Draw(t, "stacks") {
			c.Add(drawStack(t))
		}
		limit := forge.Limit{Most: rapid.IntRange(1000, 70000).Draw(t, "most"), InBytes: rapid.Bool().Draw(t, "in bytes")}
		written := c.Text(limit)
		if limit.Size(written) > limit.Most || !utf8.ValidString(written) || commandOrControl.MatchString(written) {
			t.Fatalf("with %+v it gave %d of:\n%q", limit, limit.Size(written), written)
		}
		source, inBlocks, depth := []byte(written), 0, 0
		document := parser.Parse(text.NewReader(source))
		_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering {
				return ast.WalkContinue, nil
			}
			switch node := node.(type) {
			case *ast.FencedCodeBlock:
				inBlocks += strings.Count(string(node.Lines().Value(source)), canary)
			case *ast.HTMLBlock:
				html := string(node.Lines().Value(source))
				if depth += strings.Count(html, "<details>") - strings.Count(html, "</details>"); !ownHTML.MatchString(html) || depth > 1 {
					t.Fatalf("it has the HTML %q", html)
				}
			case *ast.Text:
				if strings.ContainsAny(string(node.Value(source)), "@#<") {
					t.Fatalf("it has the text %q", node.Value(source))
				}
			case *ast.Link:
				if string(node.Destination) != c.URL {
					t.Fatalf("it links to %q", node.Destination)
				}
			case *ast.RawHTML, *ast.Image, *ast.AutoLink:
				t.Fatalf("it has a %s:\n%s", node.Kind(), written)
			}
			return ast.WalkContinue, nil
		})
		if inBlocks != strings.Count(written, canary) || depth != 0 || document.LastChild().FirstChild().Kind() != ast.KindLink {
			t.Fatalf("some text has left its block:\n%s", written)
		}
	})
}
