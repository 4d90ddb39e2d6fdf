package scans_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

// strays makes things by hand, scans them, and gives the ids of their CIs.
func strays(s *Server, names ...string) (ids []string) {
	for _, name := range names {
		s.Cloud.MakeByHand(name, "by hand")
		s.Estate.Put("local", "thing", name, Object{"input": "by hand"})
	}
	s.Scan("local")
	for _, name := range names {
		ids = append(ids, ci(s, name).Text("id"))
	}
	return ids
}

func placeAdoption(s *Server, stack string, cis ...string) Value {
	s.T.Helper()
	return s.Expect(202, "POST /adoptions", Object{"stack": stack, "cis": cis}).Value
}

// keptNothing fails unless the CI is unowned, and no definition has the name.
func keptNothing(s *Server, name, id string) {
	s.T.Helper()
	Equal(s.T, s.Get("/cis/"+id).At("unowned"), "true")
	Eventually(s.T, "the definitions are gone", func() bool {
		return s.Send("GET /catalog-items/"+name, nil).Status == 404 &&
			s.Send("GET /config-providers/"+name, nil).Status == 404
	})
}

func TestAdoptedCIsKeepTheirIDsAndHistory(t *testing.T) {
	eachMapping(t, func(t *testing.T, s *Server) {
		ids := strays(s, "disk", "net")
		olga, dana := s.User("olga", "operator"), s.User("dana", "requester", "web")
		dir := filepath.Join(t.TempDir(), "app")
		Contains(t, olga.CLI("adopt", ids[0], "net", ids[0], "--stack", "app", "--label", "team=web", "--write", dir),
			"adoption of app", "Plan: no resource changes", "The template is in "+dir)
		Equal(t, s.Cloud.TakeCalls(), `["plan app","plan app","discard app"]`)

		stack := s.Stack("app")
		Equal(t, []string{stack.Text("status"), stack.Text("item"), stack.Text("owner"), stack.Text("labels.team")},
			`["active","app","olga","web"]`)
		Equal(t, s.CIs("stack=app", "id"), ValueOf(slices.Sorted(slices.Values(ids))).String())
		Equal(t, s.CIs("stack=app", "address"), `["thing.disk","thing.net"]`)
		Contains(t, ValueOf(history(s, ci(s, "disk"))).String(), `"updated by olga","created by scan of local"]`)
		Equal(t, tally(s.Scan("local")), "succeeded, found 2")
		Equal(t, s.Preview("app", nil).List("changes"), "[]")
		Contains(t, s.Get("/audit").String(), "order ImportStack", ids[1], "CatalogItem app")

		// The template tells what requesters may not see.
		dana.Expect(404, "GET /catalog-items/app", nil)
		dana.Expect(403, "POST /adoptions", Object{"stack": "mine", "cis": ids})

		// Committed, the folder takes the place of the stored files.
		repository := NewRepo(t, t.TempDir(), "app", FakeFile, string(Must(os.ReadFile(filepath.Join(dir, FakeFile)))))
		s.Apply(fmt.Sprintf("{kind: ConfigProvider, name: app, source: %q}", repository.URL()))
		update := Object{"operation": "UpdateStack", "template_version": "latest", "preview": true}
		Equal(t, s.Operate("app", update, "succeeded").List("changes"), "[]")
	})
}

func TestWhatCannotBeAdoptedIsRefusedWithItsReason(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply(`{kind: ServiceAccount, name: wide, cloud: local, locations: [east, west]}`)
	s.Estate.Put("east", "thing", "in-east", nil)
	s.Estate.Put("west", "thing", "in-west", nil)
	s.Estate.Put("local", "gadget", "odd", nil)
	s.Scan("wide")
	ids := strays(s, "free", "taken", "gone")
	s.Await(placeAdoption(s, "first", ids[1]), "succeeded")
	s.Estate.Remove("local", "thing", "gone")
	s.Scan("local")
	entered := s.Record("cmdb_ci_network", Object{"name": "typed"})

	for _, c := range []struct {
		status  int
		request Object
		want    string
	}{
		{422, Object{"cis": []string{}}, "choose 1 to 500"},
		{422, Object{"cis": []string{"free", "nope"}}, `no CI has the id or the object id "nope"`},
		{409, Object{"cis": []string{"free", "taken"}}, "taken belongs to the stack first"},
		{409, Object{"cis": ids[2:]}, "gone is retired"},
		{422, Object{"cis": []string{entered}}, "typed is no resource that a scan has found"},
		{422, Object{"cis": []string{"free", "in-east"}}, "one account, but free is in local and in-east in wide"},
		{422, Object{"cis": []string{"in-east", "in-west"}}, "one location, but in-east is in east and in-west in west"},
		{422, Object{"cis": []string{"in-east"}, "location": "west"}, "in-east is in east"},
		{422, Object{"cis": []string{"in-east"}, "account": "local"}, "reaches these CIs: wide"},
		{422, Object{"cis": []string{"odd"}}, "can't import a gadget"},
		{422, Object{"engine": "cloudformation"}, "the engine cloudformation can't write a template"},
		{422, Object{"stack": "text"}, "the CatalogItem text exists"},
		{422, Object{"stack": "a b"}, "a stack's name has"},
		{409, Object{"stack": "first"}, "first"},
	} {
		for field, usual := range (Object{"stack": "app", "cis": ids[:1]}) {
			if c.request[field] == nil {
				c.request[field] = usual
			}
		}
		s.Expect(c.status, "POST /adoptions", c.request, c.want)
	}
	full := Write(t, "file", "mine")
	for _, dir := range []string{full, full + "/file", full + "/file/below"} {
		Contains(t, s.CLIFails("adopt", "free", "--stack", "app", "--write", dir), "--write takes a new or empty folder")
	}
	Contains(t, s.CLIFails("adopt", "--template-of", "1", "--stack", "app", "--write", t.TempDir()), "no CIs or stack")
	s.Expect(200, "POST /adoptions?dry_run=true", Object{"stack": "app", "cis": ids[:1]}, `"valid":true`)
	Equal(t, len(s.Get("/orders").List("items")), "1")
}

func TestOfTwoAdoptionsOfOneCIOneIsPlaced(t *testing.T) {
	s := Start(t)
	ids := strays(s, "disk")
	s.Cloud.Hold(drivertest.Planning)
	replies := make([]Response, 4)
	send := func(i int) Response {
		request := Object{"stack": fmt.Sprint("s", i), "cis": ids}
		return s.Send("POST /adoptions", request, "Idempotency-Key", fmt.Sprint(i))
	}
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = send(i) })
	}
	all.Wait()
	first := slices.IndexFunc(replies, func(r Response) bool { return r.Status == 202 })
	for i, reply := range replies {
		if i != first {
			Contains(t, reply.Body, `"status":409`, fmt.Sprintf("admin is adopting disk into the stack s%d", first))
		}
	}
	Equal(t, send(first).Text("id"), replies[first].Text("id"))

	// Until it has a template, its stack can be read and takes no update.
	name := replies[first].Text("stack")
	Equal(t, s.Stack(name).At("status"), "processing")
	s.Expect(409, "POST /stacks/"+name+"/orders", Object{"operation": "UpdateStack"}, "no template and values yet")
	read := s.PageReader("olga", "operator")
	for _, path := range []string{"/stacks/" + name, "/orders/1", "/orders/1/template", "/adopt?ci=" + ids[0]} {
		if status, page := read(path); status != 200 {
			t.Errorf("%s gave %d: %s", path, status, page)
		}
	}
	s.Cloud.Release()
	s.Await(replies[first].Value, "succeeded")
	_, page := read("/orders/1/template")
	Contains(t, page, FakeFile, "by hand")
}

func TestAFailedAdoptionKeepsNothingAndCanBeRunAgain(t *testing.T) {
	s := Start(t)
	id := strays(s, "disk")[0]
	whilePlanning := func(do func(order Value)) Value {
		s.Cloud.Hold(drivertest.Planning)
		defer s.Cloud.Release()
		order := placeAdoption(s, "app", id)
		Eventually(t, "it plans", func() bool { return s.Cloud.Waiting(drivertest.Planning) == 1 })
		do(order)
		return order
	}

	preview := s.Expect(202, "POST /adoptions?wait=30s", Object{"stack": "app", "cis": []string{id}, "preview": true})
	Equal(t, preview.At("status"), "succeeded")
	Contains(t, s.Get("/orders/1/template").String(), "by hand")
	s.User("eve", "requester").Expect(404, "GET /orders/1/template", nil)
	s.Expect(409, "POST /orders", Object{"from_preview": "1"}, "adopt the CIs anew")
	keptNothing(s, "app", id)

	changed := s.Await(whilePlanning(func(Value) { s.Cloud.SetInput("", "disk", "edited") }), "failed")
	Contains(t, changed.Text("error"), "first plan would update thing.disk (input)")
	Equal(t, ChangesOf(changed, "changes"), `["update thing.disk"]`)
	s.Expect(409, "POST /orders/"+changed.Text("id")+"/retry", nil, "adopt the CIs anew")
	keptNothing(s, "app", id)

	whilePlanning(func(order Value) { s.CLI("cancel", order.Text("id")) })
	keptNothing(s, "app", id)

	s.Apply("{kind: Policy, name: p, stage: order, action: deny, message: Not today.}")
	Contains(t, s.Await(placeAdoption(s, "app", id), "rejected").Text("error"), "Not today.")
	keptNothing(s, "app", id)

	s.Apply("{kind: Policy, name: p, stage: order, action: require_approval}")
	anna := s.User("anna", "approver")
	anna.Decide(s.Await(placeAdoption(s, "app", id), "awaiting_approval"), "reject", "rejected")
	waiting := s.Await(placeAdoption(s, "app", id), "awaiting_approval")
	s.Estate.Remove("local", "thing", "disk")
	s.Scan("local")
	Contains(t, anna.Decide(waiting, "approve", "failed").Text("error"), "disk is retired")

	id = strays(s, "disk")[0]
	s.Cloud.Delete("", "disk")
	Contains(t, s.Await(placeAdoption(s, "app", id), "failed").Text("error"), "the thing disk does not exist")
	keptNothing(s, "app", id)

	s.Cloud.MakeByHand("disk", "again")
	anna.Decide(s.Await(placeAdoption(s, "app", id), "awaiting_approval"), "approve", "succeeded")
	Equal(t, s.CIs("stack=app", "id"), `["`+id+`"]`)
	Lacks(t, "the driver's calls", ValueOf(s.Cloud.TakeCalls()).String(), "apply")
}

func TestAnAdoptionWaitsForItsAccountsPool(t *testing.T) {
	s := Start(t)
	ids := strays(s, "disk", "net")
	token := s.UsePool("dc")
	cancelled, order := placeAdoption(s, "a", ids[0]), placeAdoption(s, "b", ids[1])
	Contains(t, order.Text("waiting"), "dc")
	s.CLI("cancel", cancelled.Text("id"))
	s.AddAgent("one", token)
	s.Await(order, "succeeded")
	Equal(t, s.CIs("unowned=true", "name"), `["disk"]`)
}
