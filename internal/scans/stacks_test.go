package scans_test

import (
	"fmt"
	"testing"
	"time"

	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

// things tells the fake lister of the fake cloud's things with these numbers.
func things(s *Server, numbers ...int) {
	for _, number := range numbers {
		s.Estate.Put("local", "thing", fmt.Sprintf("thing-%04d", number), Object{"input": "as listed"})
	}
}

// eachMapping runs a test on things with no mapping, and on things with one.
func eachMapping(t *testing.T, test func(t *testing.T, s *Server)) {
	t.Parallel()
	for _, mapping := range []string{"gadget", "thing"} {
		t.Run("a mapping of "+mapping, func(t *testing.T) {
			s := Start(t)
			s.Apply("{kind: ResourceMapping, name: " + mapping + ", class: vm_instance, attributes: {note: input}}")
			s.Publish("one", FakeTemplate(t, "---\nresources: [{name: one, input: as ordered}]"))
			s.Estate.Lists("local", "thing")
			test(t, s)
		})
	}
}

// during runs a scan, and does something after the things have been listed and before the CMDB hears of them.
func during(s *Server, do func()) Value {
	listed, done := make(chan struct{}), make(chan struct{})
	s.Estate.AfterListing(func(listing.Request, *listing.Result) error {
		close(listed)
		<-done
		return nil
	})
	scan := s.Expect(202, "POST /service-accounts/local/scan", nil)
	<-listed
	s.Estate.AfterListing(nil)
	do()
	close(done)
	return s.Get("/scans/" + scan.Text("id") + "?wait=30s")
}

func TestAResourceIsOneCIHoweverItWasFound(t *testing.T) {
	eachMapping(t, func(t *testing.T, s *Server) {
		things(s, 1)
		s.Scan("local")
		found := ci(s, "thing-0001")
		stack := s.Order("one", "a", nil, "succeeded").Text("stack_id")
		taken := ci(s, "thing-0001")
		Equal(t, []string{taken.Text("id"), taken.Text("stack_id"), taken.Text("address"), taken.Text("unowned")},
			fmt.Sprintf(`[%q,%q,"thing.one","false"]`, found.Text("id"), stack))

		Equal(t, tally(s.Scan("local")), "succeeded, found 1")
		Equal(t, ci(s, "thing-0001").At("attributes"), taken.Text("attributes"))
		Equal(t, history(s, found), `["updated by admin","created by scan of local"]`)

		// An abandoned stack has nothing.
		s.Operate("a", Object{"operation": "AbandonStack"}, "succeeded")
		Equal(t, tally(s.Scan("local")), "succeeded, found 1, unowned 1, new 1")
		Equal(t, s.CIs("unowned=true", "id"), `["`+found.Text("id")+`"]`)
		Equal(t, s.Column(`SELECT hidden::text FROM cis WHERE unowned`), "true")

		s.Order("one", "b", nil, "succeeded")
		s.Operate("b", Object{"operation": "AbandonStack"}, "succeeded")
		Equal(t, tally(s.Scan("local")), "succeeded, found 1, unowned 1, retired 1")
	})
}

func TestAStacksResourceThatIsGoneMarksTheStackUntilItIsBack(t *testing.T) {
	eachMapping(t, func(t *testing.T, s *Server) {
		marks := func() string { return s.Stack("a").Text("drifted") + " " + s.CIs("stack=a", "drifted")[0] }
		s.Order("one", "a", nil, "succeeded")
		Equal(t, tally(s.Scan("local")), "succeeded, gone 1")
		Equal(t, marks(), "true true")
		things(s, 1)
		Equal(t, tally(s.Scan("local")), "succeeded, found 1")
		Equal(t, marks(), "false false")

		// What a drift check has found is not a scan's to take back.
		s.Cloud.SetInput("a", "thing.one", "changed")
		s.Operate("a", Object{"operation": "CheckDrift"}, "succeeded")
		s.Scan("local")
		Equal(t, marks(), "true true")

		s.Update("a", nil, "succeeded")
		s.Cloud.Delete("a", "thing.one")
		s.Estate.Remove("local", "thing", "thing-0001")
		s.Scan("local")
		Equal(t, marks(), "true true")
		s.Update("a", nil, "succeeded")
		Equal(t, marks(), "false false")
		things(s, 2)
		Equal(t, tally(s.Scan("local")), "succeeded, found 1")
		Equal(t, marks(), "false false")
	})
}

func TestAScanThatRacesAnOrderGetsNeitherWrong(t *testing.T) {
	eachMapping(t, func(t *testing.T, s *Server) {
		// The listing is older than the resource.
		Equal(t, tally(during(s, func() { s.Order("one", "a", nil, "succeeded") })), "succeeded")
		Equal(t, s.Stack("a").Text("drifted"), "false")

		// It is older than the destroy, and the cloud goes on listing the resource for a while.
		things(s, 1)
		Equal(t, tally(during(s, func() { s.Destroy("a") })), "succeeded, found 1, deferred 1")
		Equal(t, tally(s.Scan("local")), "succeeded, found 1, deferred 1")
		s.SQL(`UPDATE ci_history SET at = at - interval '1 hour'`)
		Equal(t, tally(s.Scan("local")), "succeeded, found 1, unowned 1, new 1")
		Equal(t, s.CIs("stack=a&retired=true", "object_id"), `["thing-0001"]`)

		// An order has made 2 to 5, knows the ids of 2 to 4, and has reported none.
		order := s.Hanging("b")
		things(s, 2, 3, 4, 5)
		Equal(t, tally(s.Scan("local")), "succeeded, found 5, unowned 1, deferred 4")
		s.Cloud.Release()
		s.Await(order, "succeeded")
		Equal(t, tally(s.Scan("local")), "succeeded, found 5, unowned 1")

		// An order has destroyed a resource, and not reported that yet.
		s.Publish("two", FakeTemplate(t, "variables: [{name: name, default: old}]\n---\n"+
			"resources: [{name: {{.name}}}]"))
		s.Order("two", "c", nil, "succeeded")
		s.Cloud.Hold("thing.new")
		order = s.Expect(202, "POST /stacks/c/orders",
			Object{"operation": "UpdateStack", "parameters": Object{"name": "new"}}).Value
		s.AwaitLog(order, "thing.new: create begun")
		Equal(t, tally(s.Scan("local")), "succeeded, found 5, unowned 1")
		Equal(t, s.Stack("c").Text("drifted"), "false")
	})
}

func TestAScanWaitsForTheCloudToListWhatWasJustMade(t *testing.T) {
	t.Parallel()
	s := NewServer(t, "--offline")
	s.ScanPace.Settling = time.Second
	s.StartSeeded()
	s.Publish("one", FakeTemplate(t, "---\nresources: [{name: one}]"))
	s.Estate.Lists("local", "thing")
	s.Order("one", "a", nil, "succeeded")
	things(s, 1)
	s.Scan("local")
	Equal(t, s.Column(`SELECT (seen_at >= finished_at + interval '1 second')::text FROM ci_sightings, orders`), "true")
}

func TestAScanSuggestsTheIDOfAnUnsettledResource(t *testing.T) {
	s := Start(t)
	s.Estate.Put("local", "thing", "older", nil)
	s.Scan("local")
	rita := s.User("rita", "requester")
	order := s.Hanging("slow1")
	s.AwaitSaved("slow1", "thing.quick[2]")
	s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	s.Await(order, "cancelled")
	Equal(t, s.Stack("slow1").At("unsettled.0.address"), "thing.slow")
	things(s, 1, 2, 3, 4)
	s.Estate.Put("local", "gadget", "of-another-type", nil)
	s.Scan("local")
	Equal(t, s.Stack("slow1").At("unsettled.0.suggested_ids"), `["thing-0004"]`)

	Contains(t, s.CLI("get", "unsettled", "slow1"), "SUGGESTED_IDS", "thing-0004")
	_, page := s.PageReader("olga", "operator")("/stacks/slow1")
	Contains(t, page, `name="import_id" value="thing-0004"`)

	s.Expect(200, "PATCH /stacks/slow1", Object{"owner": "rita"})
	Lacks(t, "its owner's view", rita.Expect(200, "GET /stacks/slow1", nil).Body, "thing-0004")
}
