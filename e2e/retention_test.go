package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// removedOf says what retention has taken of an order.
func removedOf(s *Server, order Value) string {
	order = s.Get("/orders/" + order.Text("id"))
	return strings.TrimSpace(map[bool]string{true: "log"}[order.Text("log_removed_at") != ""] + map[bool]string{true: " plan"}[order.Text("plan_removed_at") != ""])
}

func TestRetentionTakesOldLogsAndPlansButNoneThatIsNeeded(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	preview := func(text string) Value {
		return s.Operate("a", Object{"operation": "UpdateStack", "parameters": Object{"text": text}, "preview": true}, "succeeded")
	}
	first := s.Order("text", "a", Object{"text": "one"}, "succeeded")
	last := s.Update("a", Object{"text": "two"}, "succeeded")
	check := s.Operate("a", Object{"operation": "CheckDrift"}, "succeeded")
	idle, taken := preview("three"), preview("four")
	state, size := s.Get("/orders/"+first.Text("id")+"/state").String(), len(s.OrderLog(first))

	s.Restart("--workers", "0")
	fromPreview := func(order Value) Object { return Object{"operation": "UpdateStack", "from_preview": order.Text("id")} }
	cancelled := s.Expect(202, "POST /stacks/a/orders", fromPreview(taken)).Value
	s.CLI("cancel", cancelled.Text("id"))
	waiting := s.Place("text", "b", Object{"text": "b"})
	s.SQL(`UPDATE orders SET created_at = created_at - interval '1 year', finished_at = finished_at - interval '1 year'`)
	s.SQL(`UPDATE plans SET made_at = made_at - interval '1 year'`)

	s.Restart("--keep-logs", "1s", "--keep-plans", "forever")
	Eventually(t, "logs are removed", func() bool { return removedOf(s, idle) != "" })
	Equal(t, removedOf(s, idle), "log")
	s.Restart("--keep-plans", "1s")
	Eventually(t, "plans are removed", func() bool { return removedOf(s, idle) == "log plan" })
	Equal(t, []string{removedOf(s, first), removedOf(s, last), removedOf(s, check), removedOf(s, taken), removedOf(s, cancelled), removedOf(s, waiting)}, `["log","","","log","",""]`)
	Equal(t, s.Get("/orders/"+first.Text("id")+"/state").String(), state)
	Contains(t, s.OrderLog(last), "1 changed")

	note := s.CLI("logs", first.Text("number"))
	if !strings.HasPrefix(note, "This log was removed for its age on 2") || strings.Count(note, "\n") != 1 {
		t.Errorf("the removed log is %q", note)
	}
	Equal(t, s.Send(fmt.Sprintf("GET /orders/%s/log?offset=%d", first.Text("id"), size), nil).Body, note)
	followed := s.CLI("logs", idle.Text("number"), "--follow")
	Contains(t, followed, "The plan was removed for its age")
	Lacks(t, "a removed plan", followed, "--from-preview")
	_, page := s.PageReader("audrey", "auditor")("/orders/" + idle.Text("id"))
	Contains(t, page, "The plan was removed for its age")
	s.Expect(409, "POST /stacks/a/orders", fromPreview(idle), "removed for its age")

	s.Restart("--workers", "2")
	Contains(t, s.OrderLog(s.Retry(cancelled, "succeeded")), "Taking the saved plan")
	Equal(t, s.Stack("a").Text("outputs.text"), "four")
	s.Await(waiting, "succeeded")
	Eventually(t, "what was overtaken is removed", func() bool { return removedOf(s, taken) == "log plan" && removedOf(s, last) == "log" })

	for _, bad := range []string{"0", "-1h", "soon", ""} {
		Contains(t, s.CLIFails("serve", "--keep-logs="+bad), "--keep-logs", "must be forever, or a time")
	}
}

// cached lists the providers and engines in the data folder, after the number of prepared folders and links to them.
func cached(s *Server) string {
	names := []string{fmt.Sprint(len(Must(filepath.Glob(s.DataDir() + "/prepared/*"))))}
	for _, pattern := range []string{"/providers/*/*/*/*", "/engines/*"} {
		for _, path := range Must(filepath.Glob(s.DataDir() + pattern)) {
			names = append(names, filepath.Base(path))
		}
	}
	return strings.Join(names, " ")
}

func TestRetentionTakesUnusedCachesButNoneThatIsNeeded(t *testing.T) {
	mirror := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		Rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	s := StartProcess(t, "--provider-dir", mirror, "--keep-caches", "1s")
	s.Publish("live", usesShelf(t, shelfAddress, "1.0.0", foreignHash))
	s.Said("live", "live")
	s.Publish("live", usesShelf(t, shelfAddress, "1.1.0", foreignHash))
	s.CLI("update", "live", "--template-version", "latest")
	s.Publish("gone", usesShelf(t, shelfAddress, "1.2.0", foreignHash))
	s.Said("gone", "gone")
	s.Destroy("gone")
	// As if both had been downloaded: the one that the stack ran on, and another.
	ranOn := strings.TrimPrefix(ranOn(s, "live"), "terraform ")
	Rewrite(t, s.DataDir(), "engines/"+ranOn+"/LICENSE.txt", "", "engines/9.9.9/LICENSE.txt", "")
	Eventually(t, "only the live stack's caches are left", func() bool { return cached(s) == "2 1.0.0 1.1.0 "+ranOn })

	// The stack can go back to its first revision, though the mirror has lost that provider.
	if err := os.RemoveAll(filepath.Join(mirror, shelfAddress)); err != nil {
		t.Fatal(err)
	}
	s.CLI("update", "live", "--revision", "1")
	Equal(t, shelfVersion(s, "live"), "1.0.0")
	s.Destroy("live")
	Eventually(t, "the caches are empty", func() bool { return cached(s) == "0" })
	Lacks(t, "the log", s.Log(), `"level":"ERROR"`)
}
