package blocks_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const reserve = "POST /api/subnets/office/reservations"

func released(id string) string { return "DELETE /api/reservations/" + id }

func TestIPAMExampleReleasesOnceAfterAFailure(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	order := s.Order("host", "bad", Object{"role": "broken"}, "failed")
	Equal(t, StepStatuses(order), "reserve undone succeeded, deploy failed")
	Equal(t, ipam.Took(), reserve+"; "+released("r1"))
	Equal(t, s.Stack("bad").At("status"), "error")
	Equal(t, s.CIs("stack=bad", "address"), `["thing.host"]`)

	s.Retry(order, "failed")
	Equal(t, ipam.Took(), reserve+"; "+released("r2"))
	Equal(t, StepStatuses(s.Destroy("bad")), "destroy succeeded, release skipped")
	Equal(t, ipam.Took(), "")
}

func TestARefusedRequestEndsANewStackAndADoubtfulOneKeepsIt(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	// A refusal changed nothing. After a 500, nobody knows.
	ipam.Next("POST", Answer(409, "the subnet is full"), Answer(500, ""))
	Contains(t, s.Order("host", "full", nil, "failed").Text("error"), "step reserve", "409: the subnet is full")
	Equal(t, s.Stack("full").At("status"), "terminated")
	s.Order("host", "unsure", nil, "failed")
	Equal(t, s.Stack("unsure").At("status"), "error")
	s.Destroy("unsure")
	Equal(t, ipam.Took(), reserve+"; "+reserve)
}

func TestAnAddressThatLiveResourcesUseIsKept(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	s.EditSteps(0, func(steps []any) []any { return append(steps, s.Gate(false)) })
	Equal(t, StepStatuses(s.Order("host", "kept", nil, "failed")), "reserve succeeded, deploy succeeded, gate failed")
	Equal(t, ipam.Took(), reserve)

	s.EditSteps(0, func(steps []any) []any {
		delete(steps[0].(Object), "keep_after_apply")
		return steps
	})
	s.Script("Terraform Deploy Processor", "response_processor",
		`function processResponse() { throw new Error('oops'); }`)
	order := s.Order("host", "web", nil, "failed")
	Equal(t, StepStatuses(order), "reserve succeeded, deploy failed, gate pending")
	Equal(t, ipam.Took(), reserve)

	// With no keep_after_apply a later step's failure undoes, and Terraform then has to apply the new address.
	s.CLI("delete", "script", "Terraform Deploy Processor")
	order = s.Retry(order, "failed")
	Equal(t, ipam.Took(), released("r2"))
	s.Gate(true)
	s.Retry(order, "succeeded")
	Equal(t, s.Stack("web").At("outputs.address"), "10.0.0.3")
	s.Destroy("web")
	Equal(t, ipam.Took(), reserve+"; "+released("r3"))
}

func TestUndosRunLastFirstAndOutliveOneThatFails(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	s.EditSteps(0, func(steps []any) []any {
		second := s.Get("/resource-blocks/IPAM%20Datacenter").At("interfaces.0.operations.0.steps.0").Any.(Object)
		second["name"], second["undo"].(Object)["name"] = "second", "release second"
		return slices.Insert(steps, 1, any(second), any(s.Gate(false)))
	})
	s.Order("host", "clean", nil, "failed")
	Equal(t, ipam.Took(), strings.Join([]string{reserve, reserve, released("r2"), released("r1")}, "; "))
	Equal(t, s.Stack("clean").At("status"), "terminated")

	ipam.Next(released("r4"), Answer(403, "not yours"))
	order := s.Order("host", "refused", nil, "failed")
	Equal(t, StepStatuses(order), "reserve undone succeeded, second succeeded failed, gate failed, deploy pending")
	Contains(t, order.Text("error"), "the gate is shut", "undo of step second", "403: not yours")
	Equal(t, s.Stack("refused").At("status"), "error")
	ipam.Took()

	// This undo may have worked, so the retry can't build on the address: it finishes the undo, and reserves again.
	ipam.Next(released("r6"), Answer(500, ""), Answer(500, ""), Answer(500, ""))
	order = s.Order("host", "doubt", nil, "failed")
	ipam.Took()
	s.Gate(true)
	s.Retry(order, "succeeded")
	Equal(t, ipam.Took(), strings.Join([]string{reserve, released("r6"), reserve}, "; "))
	Equal(t, s.Stack("doubt").At("outputs.address"), "10.0.0.8")

	// Both steps called the same method, and each release reads the response of the one that it takes back.
	s.EditSteps(1, func(steps []any) []any {
		second := maps.Clone(steps[1].(Object))
		second["name"], second["undoes"] = "release second", "second"
		return append(steps, second)
	})
	s.Destroy("doubt")
	Equal(t, ipam.Took(), released("r7")+"; "+released("r8"))
	s.Destroy("refused")
	Equal(t, ipam.Took(), released("r4"))
}

func TestACancelledOrderWaitsForItsRequestAndUndoesIt(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	reached, release := make(chan struct{}), make(chan struct{})
	ipam.Next("POST", Held(reached, release, Answer(201, `{"id": "late", "address": "10.0.0.99"}`)))
	// The pause between this step's attempts gives the cancellation time to arrive.
	s.EditSteps(0, func(steps []any) []any {
		return slices.Insert(steps, 1, any(Object{
			"name": "slow", "provider": "IPAM", "interface": "Addresses", "method": "Release", "version": "1.0",
			"parameters": Object{"id": "slow"},
		}))
	})
	ipam.Next(released("slow"), TooManyRequests)
	order := s.Place("host", "web", nil)
	<-reached
	Equal(t, s.Send("POST /orders/"+order.Text("id")+"/cancel", nil).At("status"), "running")
	close(release)
	Equal(t, s.Await(order, "cancelled").At("steps.0.status"), "undone")
	Contains(t, ipam.Took(), released("late"))
	Equal(t, s.Stack("web").At("status"), "terminated")
}

func TestAPreviewRunsOnlyTheReadOnlySteps(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	s.Script("Look", "step", `function execute() { return {seen: true}; }`)
	s.EditSteps(0, func(steps []any) []any {
		return append(steps, Object{"name": "look", "script": "Look", "read_only": true})
	})
	item := s.Get("/catalog-items").Text("items.0.name")
	s.CLI("order", item, "--stack", "a")
	ipam.Took()
	preview := s.Operate("a", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	Contains(t, StepStatuses(preview), "skipped")
	preview = s.Await(s.Expect(202, "POST /orders", Object{"item": item, "stack": "b", "preview": true}).Value,
		"succeeded")
	Contains(t, StepStatuses(preview), "skipped", "look succeeded")
	s.CLI("drift", "a")
	Equal(t, ipam.Took(), "")
}
