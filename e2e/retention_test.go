package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (s *server) restart(more ...string) {
	s.t.Helper()
	s.stop()
	s.args = append(s.args, more...)
	s.launch()
}

// removed says what retention has taken of an order.
func (s *server) removed(order value) string {
	order = s.get("/orders/" + order.text("id"))
	return strings.TrimSpace(map[bool]string{true: "log"}[order.text("log_removed_at") != ""] + map[bool]string{true: " plan"}[order.text("plan_removed_at") != ""])
}

func TestRetentionTakesOldLogsAndPlansButNoneThatIsNeeded(t *testing.T) {
	s := start(t)
	s.item("text")
	preview := func(text string) value {
		return s.operate("a", object{"operation": "UpdateStack", "parameters": object{"text": text}, "preview": true}, "succeeded")
	}
	first := s.order("text", "a", object{"text": "one"}, "succeeded")
	last := s.update("a", object{"text": "two"}, "succeeded")
	check := s.operate("a", object{"operation": "CheckDrift"}, "succeeded")
	idle, taken := preview("three"), preview("four")
	state, size := s.get("/orders/"+first.text("id")+"/state").String(), len(s.orderLog(first))

	s.restart("--workers", "0")
	fromPreview := func(order value) object { return object{"operation": "UpdateStack", "from_preview": order.text("id")} }
	cancelled := s.expect(202, "POST /stacks/a/orders", fromPreview(taken)).value
	s.cli("cancel", cancelled.text("id"))
	waiting := s.place("text", "b", object{"text": "b"})
	s.sql(`UPDATE orders SET created_at = created_at - interval '1 year', finished_at = finished_at - interval '1 year'`)
	s.sql(`UPDATE plans SET made_at = made_at - interval '1 year'`)

	s.restart("--keep-logs", "1s", "--keep-plans", "forever")
	eventually(t, "logs are removed", func() bool { return s.removed(idle) != "" })
	equal(t, s.removed(idle), "log")
	s.restart("--keep-plans", "1s")
	eventually(t, "plans are removed", func() bool { return s.removed(idle) == "log plan" })
	equal(t, []string{s.removed(first), s.removed(last), s.removed(check), s.removed(taken), s.removed(cancelled), s.removed(waiting)}, `["log","","","log","",""]`)
	equal(t, s.get("/orders/"+first.text("id")+"/state").String(), state)
	contains(t, s.orderLog(last), "1 changed")

	note := s.cli("logs", first.text("number"))
	if !strings.HasPrefix(note, "This log was removed for its age on 2") || strings.Count(note, "\n") != 1 {
		t.Errorf("the removed log is %q", note)
	}
	equal(t, s.send(fmt.Sprintf("GET /orders/%s/log?offset=%d", first.text("id"), size), nil).body, note)
	followed := s.cli("logs", idle.text("number"), "--follow")
	contains(t, followed, "The plan was removed for its age")
	lacks(t, "a removed plan", followed, "--from-preview")
	_, page := s.pageReader("audrey", "auditor")("/orders/" + idle.text("id"))
	contains(t, page, "The plan was removed for its age")
	s.expect(409, "POST /stacks/a/orders", fromPreview(idle), "removed for its age")

	s.restart("--workers", "2")
	contains(t, s.orderLog(s.retry(cancelled, "succeeded")), "Taking the saved plan")
	equal(t, s.stack("a").text("outputs.text"), "four")
	s.await(waiting, "succeeded")
	eventually(t, "what was overtaken is removed", func() bool { return s.removed(taken) == "log plan" && s.removed(last) == "log" })

	for _, bad := range []string{"0", "-1h", "soon", ""} {
		contains(t, s.cliFails("serve", "--keep-logs="+bad), "--keep-logs", "must be forever, or a time")
	}
}

// cached lists the providers and engines in the data folder, after the number of prepared folders and links to them.
func (s *server) cached() string {
	names := []string{fmt.Sprint(len(must(filepath.Glob(s.dataDir() + "/prepared/*"))))}
	for _, pattern := range []string{"/providers/*/*/*/*", "/engines/*"} {
		for _, path := range must(filepath.Glob(s.dataDir() + pattern)) {
			names = append(names, filepath.Base(path))
		}
	}
	return strings.Join(names, " ")
}

func TestRetentionTakesUnusedCachesButNoneThatIsNeeded(t *testing.T) {
	mirror := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	s := start(t, "--provider-dir", mirror, "--keep-caches", "1s")
	s.publish("live", usesShelf(t, shelfAddress, "1.0.0", foreignHash))
	s.said("live", "live")
	s.publish("live", usesShelf(t, shelfAddress, "1.1.0", foreignHash))
	s.cli("update", "live", "--template-version", "latest")
	s.publish("gone", usesShelf(t, shelfAddress, "1.2.0", foreignHash))
	s.said("gone", "gone")
	s.destroy("gone")
	// As if both had been downloaded: the one that the stack ran on, and another.
	ranOn := strings.TrimPrefix(s.ranOn("live"), "terraform ")
	rewrite(t, s.dataDir(), "engines/"+ranOn+"/LICENSE.txt", "", "engines/9.9.9/LICENSE.txt", "")
	eventually(t, "only the live stack's caches are left", func() bool { return s.cached() == "2 1.0.0 1.1.0 "+ranOn })

	// The stack can go back to its first revision, though the mirror has lost that provider.
	if err := os.RemoveAll(filepath.Join(mirror, shelfAddress)); err != nil {
		t.Fatal(err)
	}
	s.cli("update", "live", "--revision", "1")
	equal(t, s.shelfVersion("live"), "1.0.0")
	s.destroy("live")
	eventually(t, "the caches are empty", func() bool { return s.cached() == "0" })
	lacks(t, "the log", s.log(), `"level":"ERROR"`)
}
