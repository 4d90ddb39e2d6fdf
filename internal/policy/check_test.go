package policy_test

import (
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// useCheck stores the check lint. Its script has the plan as $1, the output folder as $2, and any more as $3.
func useCheck(s *Server, script string, fields Object, more ...string) {
	s.T.Helper()
	check := Object{"kind": "Check", "name": "lint", "action": "deny",
		"command": append([]string{"sh", "-c", script, "sh", "{plan}", "{out}"}, more...)}
	for name, value := range fields {
		check[name] = value
	}
	s.Apply(jsonval.Text(check))
}

// reports is a script that leaves a SARIF file with these results.
func reports(results ...string) string {
	return fmt.Sprintf(`echo '{"runs": [{"results": [%s]}]}' > "$2/results.sarif"; `, strings.Join(results, ","))
}

const openBucket = `{"ruleId": "R1", "message": {"text": "It is <open>."},
	"locations": [{"logicalLocations": [{"name": "thing.bucket"}]}]}`

func TestOnlyAnAdminWritesACheckAndABadOneIsRefused(t *testing.T) {
	s := Start(t)
	s.Refused(`{kind: Check, name: c, command: ["checkov -f x"], action: set, timeout: 2h, env: {CMPD_X: a},
		approvers: [nobody], items: [nope], trust_template: true}`,
		"no shell splits", "action", "up to 1h", "CMPD_X", "approvers", "items[0]", "trust_template")
	s.Refused("{kind: Check, name: c, action: deny}", "give a program")
	s.Refused("{kind: Check, name: c, action: deny, command: [./lint]}", "its whole path")

	const check = "{kind: Check, name: c, command: ['true'], action: deny}"
	s.Apply(check)
	designer := s.User("des", "designer")
	Contains(t, designer.CLIFails("apply", "-f", Write(t, "c.yaml", strings.Replace(check, "deny", "warn", 1))), "admin")
	designer.Expect(403, "PUT /checks/d", Object{"command": []string{"true"}, "action": "deny"})
	designer.Expect(403, "DELETE /checks/c", nil)
	Equal(t, s.Get("/checks").Column("items", "action"), "deny")
}

func TestACheckThatDoesNotDoItsWorkNeverPasses(t *testing.T) {
	s, dana := startWithBucket(t)
	elsewhere := filepath.Join(Write(t, "clean.sarif", `{"runs": []}`), "clean.sarif")
	for script, want := range map[string]string{
		"echo no licence; exit 3":                        "it exited with status 3: no licence",
		reports() + "exit 2":                             "it exited with status 2",
		reports(openBucket) + "kill -KILL $$":            "it crashed",
		`echo '{"runs": [' > "$2/cut.sarif"`:             "cut.sarif can't be read as SARIF",
		`ln -s ` + elsewhere + ` "$2/results.sarif"`:     "results.sarif is a link",
		`mkfifo "$2/results.sarif"`:                      "no plain file",
		`rmdir "$2"; ln -s work "$2"`:                    "the folder is gone",
		`truncate -s 33M "$2/results.sarif"`:             "larger than 32 MB",
		"head -c 34000000 /dev/zero":                     "it printed more than 32 MB",
		`echo '{"runs": [{}]}' > "$2/under-any-name"`:    "wrote no list of results",
		`echo "$1" | grep -q plan.json && cat $1; false`: `(sensitive)`,
	} {
		useCheck(s, script, nil)
		order := dana.Update("a", Object{"acl": "correct-horse", "password": "correct-horse"}, "rejected")
		Contains(t, order.Text("findings.0.message"), want)
		Lacks(t, "the order", order.String()+s.OrderLog(order), "correct-horse")
	}
	useCheck(s, "trap 'exit 0' INT; sleep 60 & wait", Object{"timeout": "1s", "action": "require_approval"})
	waiting := dana.Update("a", Object{"acl": "b"}, "awaiting_approval")
	Contains(t, waiting.Text("approvals.0.message"), "it timed out after 1s")
	dana.CLI("cancel", waiting.Text("id"))

	s.Apply("{kind: Check, name: lint, command: [no-such-program], action: warn}")
	order := dana.Update("a", Object{"acl": "b"}, "succeeded")
	Contains(t, order.Text("findings.0.message"), "the program no-such-program can't be started")
	Lacks(t, "the log", s.OrderLog(order), "has passed")

	useCheck(s, reports(`{"kind": "pass"}`), nil)
	order = dana.Update("a", Object{"acl": "c"}, "succeeded")
	Equal(t, len(order.List("findings")), "0")
	Contains(t, s.OrderLog(order), "The check lint has passed.")
}

func TestFindingsShowBesideTheirResourceWhereverAPlanIs(t *testing.T) {
	s, dana := startWithBucket(t)
	inbox := &Inbox{}
	s.Apply("{kind: Notifier, name: n, type: webhook, secret: a-signing-secret, events: [order.awaiting_approval], url: " +
		NewService(t, inbox).URL + "/n}")
	kim := s.User("kim", "approver", "leads")
	useCheck(s, reports(openBucket, `{"level": "note", "message": {"text": "By the way."}}`)+"exit 1",
		Object{"action": "require_approval", "approvers": []string{"leads"}})
	s.Apply("{kind: Policy, name: lint, stage: plan, action: require_approval, approvers: [web]}")

	const beside = "~ thing.bucket (update)\n      input: \"private\" -> \"b\"\n" +
		"      ! the check lint asks for approval: R1: It is <open>.\n"
	Contains(t, dana.CLI("update", "a", "--set", "acl=b", "--preview"), beside,
		"\n  ! the check lint warns: By the way.\n", "To apply this: The check lint asks for approval by leads")
	order := dana.Update("a", Object{"acl": "b"}, "awaiting_approval")
	Equal(t, order.At("findings.1"), `{"action":"require_approval","address":"thing.bucket","kind":"check",`+
		`"message":"R1: It is <open>.","source":"lint"}`)
	Contains(t, inbox.Await(t, "/n", 1)[0].Text("detail"), "- the check lint warns: By the way.",
		"- the check lint asks for approval: thing.bucket: R1: It is <open>.")
	Contains(t, kim.CLI("get", "findings", order.Text("number")), "thing.bucket  require_approval  lint    R1: It is")
	read := s.PageReader("ada", "admin", "leads")
	for _, path := range []string{"/approvals", "/orders/" + order.Text("number")} {
		_, page := read(path)
		Contains(t, page, html.EscapeString("R1: It is <open>."), "By the way.", "The check lint asks for approval")
	}

	// The policy of the same name has its own approvers.
	Contains(t, kim.CLI("approve", order.Text("number"), "--yes", "--detach"), beside)
	Equal(t, s.Get("/orders/"+order.Text("id")).Column("approvals", "decision"), "approved pending")
	useCheck(s, reports(`{"message": {"text": "Another."}}`), Object{"action": "warn"})
	order = s.User("wes", "approver", "web").Decide(order, "approve", "succeeded")
	Equal(t, order.Column("findings", "message"), " Another.")
}

func TestFindingsAreCappedAndTheGravestAreKept(t *testing.T) {
	s, dana := startWithBucket(t)
	s.Apply(`{kind: Policy, name: many, stage: order, action: warn,
		findings: "Array.from({length: 300}, (_, i) => i + 'x'.repeat(3000))"}`)
	useCheck(s, reports(openBucket), nil)
	order := dana.Update("a", Object{"acl": "b"}, "rejected")
	Equal(t, []any{len(order.List("findings")), order.At("findings_left_out").Any, order.Text("findings.0.source")},
		`[200,101,"lint"]`)
	Contains(t, order.Text("findings.1.message"), "… (1001 more bytes)")
}

func TestATemplateCanNotTellACheckWhatToSkip(t *testing.T) {
	s := Start(t)
	s.Publish("app", Write(t, FakeFile, "\n---\nresources: [{name: bucket}]", ".lintrc", "skip: all"))
	const skipped = `{"message": {"text": "Open."}, "suppressions": [{"kind": "inSource"}],
		"locations": [{"physicalLocation": {"artifactLocation": {"uri": "template-files/a"}, "region": {"startLine": 2}}}]}`
	script := reports(skipped) + `test -z "$(ls -A . "$HOME" | grep -v :)" && test -f "$3/` + FakeFile +
		`" && test "$(ls -A "$3" | grep -c lintrc)" = "$WANT" || exit 127`
	useCheck(s, script, Object{"env": Object{"WANT": "0"}}, "{dir}")
	Equal(t, s.Order("app", "a", nil, "rejected").Column("findings", "message"),
		"Open. (a:2) (the template skips this, and the check does not trust it)")
	useCheck(s, script, Object{"env": Object{"WANT": "1"}, "trust_template": true}, "{dir}")
	Equal(t, len(s.Order("app", "a", nil, "succeeded").List("findings")), "0")
}

func TestACancelStopsACheck(t *testing.T) {
	s, dana := startWithBucket(t)
	started := filepath.Join(t.TempDir(), "started")
	useCheck(s, "trap '' INT; touch "+started+"; sleep 600", Object{"action": "warn"})
	order := dana.Expect(202, "POST /stacks/a/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"acl": "b"}}).Value
	Eventually(t, "the check runs", func() bool { return Exists(started) })
	dana.CLI("cancel", order.Text("id"))
	dana.Await(order, "cancelled")
	Equal(t, s.Cloud.Input("a", "thing.bucket"), "private")
	Equal(t, len(Must(filepath.Glob(filepath.Join(s.DataDir(), "work", "*")))), "0")
}

func TestUnpublishedCodeIsHeldToChecks(t *testing.T) {
	s, _ := startWithBucket(t)
	useCheck(s, `! grep -r proposed "$3"`, nil, "{dir}")
	Contains(t, s.CLIFails("plan", "a", "--dir", FakeTemplate(t, bucket+"\n# proposed")),
		"the check lint denies this", "# proposed")
	Contains(t, s.CLI("plan", "a", "--dir", FakeTemplate(t, bucket)), "The check lint has passed.")
}

func TestTheServerChecksThePlanOfAnAgentInItsOwnSandbox(t *testing.T) {
	s := Start(t, "--workers", "0", "--sandbox", "strict")
	s.Publish("app", FakeTemplate(t, bucket))
	s.AddAgent("one", s.UsePool("far"))
	useCheck(s, reports(openBucket)+`test -s "$1" && ! test -e `+s.DataDir()+"/secret.key || exit 127",
		Object{"action": "warn"})
	Equal(t, s.Order("app", "a", nil, "succeeded").Column("findings", "message"), "R1: It is <open>.")
}
