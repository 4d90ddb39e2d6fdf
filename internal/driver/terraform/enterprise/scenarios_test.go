package enterprise_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver/drivertest"
	. "cmpd/internal/server/servertest"
)

// scenarios hold on the stand-in and on OTF alike, which keeps the stand-in to what a real server does.
var scenarios = map[string]func(*testing.T, *service, *Server){
	"AStackHasAWorkspaceFromItsOrderToItsDestroy": aStackHasAWorkspace,
	"OnlyWhatPassesTheGateIsConfirmed":            onlyWhatPassesTheGateIsConfirmed,
	"AFailedAndACancelledRunGiveTheirState":       aFailedAndACancelledRunGiveTheirState,
	"ARunGoesOnAcrossRestarts":                    aRunGoesOnAcrossRestarts,
	"ALostAnswerDoesNothingTwice":                 aLostAnswerDoesNothingTwice,
	"WhatOthersDoInTheServiceIsSeen":              whatOthersDoInTheServiceIsSeen,
	"ASpeculativePlanLeavesTheWorkspaceAlone":     aSpeculativePlanLeavesTheWorkspaceAlone,
	"AWorkspaceIsImported":                        aWorkspaceIsImported,
}

func runScenarios(t *testing.T, newService func(*testing.T) *service) {
	t.Run("Conformance", func(t *testing.T) {
		t.Parallel()
		drivertest.Conformance(t, func(t *testing.T) drivertest.Subject { return newService(t).subject() })
	})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := newService(t)
			scenario(t, service, service.serve())
		})
	}
}

func TestOnTheStandIn(t *testing.T) {
	t.Parallel()
	runScenarios(t, func(t *testing.T) *service { return newStandIn(t).service })
}

func aStackHasAWorkspace(t *testing.T, hcp *service, s *Server) {
	order := s.Order("app", "app", Object{"text": "first", "secret": secret}, "succeeded")
	stack := s.Stack("app")
	Equal(t, hcp.onlyWorkspace().Name, "cmpd-app-"+stack.Text("id")[20:])
	Equal(t, hcp.variables(), `["GO_ON=*","secret=*","text=\"first\""]`)
	Equal(t, []string{said(s), stack.Text("engine"), stack.Text("service")},
		fmt.Sprintf(`["first","terraform","%s/app/%s"]`, hcp.front.URL, hcp.organization))
	Equal(t, s.CIs("stack=app", "address"), `["terraform_data.main"]`)
	once(t, s.OrderLog(order), "Made the workspace", "Queued the run "+hcp.front.URL)

	Must(hcp.api.Variables.Create(t.Context(), hcp.onlyWorkspace().ID,
		tfe.VariableCreateOptions{Key: new("THEIRS"), Value: new("kept"), Category: new(tfe.CategoryEnv)}))
	s.Operate("app", Object{"operation": "UpdateStack", "unset": []string{"text"}}, "succeeded")
	Equal(t, said(s), "one")
	Equal(t, hcp.variables(), `["GO_ON=*","THEIRS=kept","secret=*"]`)
	s.Update("app", nil, "succeeded")
	Equal(t, hcp.statuses(), `["applied","applied","planned_and_finished"]`)

	s.Destroy("app")
	Equal(t, []any{len(hcp.workspaces()), s.Stack("app").Text("status"), len(s.CIs("stack=app", "address"))}, `[0,"terminated",0]`)
	s.Hidden(token, secret)
}

func onlyWhatPassesTheGateIsConfirmed(t *testing.T, hcp *service, s *Server) {
	preview := s.Await(s.Expect(202, "POST /orders", Object{
		"item": "app", "stack": "app", "preview": true, "parameters": Object{"text": "first"},
	}).Value, "succeeded")
	Equal(t, len(hcp.workspaces()), "0")
	s.Apply("{kind: Policy, name: p, stage: plan, action: deny}")
	s.Order("app", "denied", nil, "rejected")
	Equal(t, len(hcp.workspaces()), "0")

	s.Apply(`{kind: Policy, name: p, stage: plan, action: deny, when: 'order.parameters.text == "bad"'}`)
	s.Await(s.Expect(202, "POST /orders", Object{"from_preview": preview.Text("id")}).Value, "succeeded")
	s.Update("app", Object{"text": "bad"}, "rejected")
	Equal(t, hcp.statuses(), `["applied","discarded"]`)

	// No run waits in the service for as long as an approval does.
	s.Apply("{kind: Policy, name: p, stage: plan, action: require_approval}")
	approver := s.User("erin", "approver")
	order := s.Update("app", Object{"text": "second"}, "awaiting_approval")
	Equal(t, hcp.statuses(), `["applied","discarded","discarded"]`)
	approver.Decide(order, "approve", "succeeded")
	Equal(t, said(s), "second")
	Equal(t, hcp.statuses(), `["applied","discarded","discarded","applied"]`)
}

func aFailedAndACancelledRunGiveTheirState(t *testing.T, hcp *service, s *Server) {
	failed := s.Order("app", "app", Object{"fail": "yes"}, "failed")
	Contains(t, failed.Text("error"), "local-exec provisioner error", "with terraform_data.failing")
	Lacks(t, "the error", failed.Text("error"), "\x1b", "│")
	Contains(t, fmt.Sprint(s.CIs("stack=app", "address")), "terraform_data.main")

	order := s.Expect(202, "POST /stacks/app/orders", Object{"operation": "UpdateStack", "parameters": Object{"fail": "no", "slow": "yes"}}).Value
	awaitLog(s, order, ": Creating...")
	s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	s.Await(order, "cancelled")
	Equal(t, hcp.statuses(), `["errored","canceled"]`)
	s.Destroy("app")
	Equal(t, len(hcp.workspaces()), "0")
}

func aRunGoesOnAcrossRestarts(t *testing.T, hcp *service, s *Server) {
	// The first time, cmpd dies between queuing the run and hearing of it.
	queued, died := make(chan struct{}), make(chan struct{})
	hcp.fail(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if next.ServeHTTP(w, r); r.URL.Path == "/api/v2/runs" {
			hcp.fail(nil)
			close(queued)
			<-died
			panic(http.ErrAbortHandler)
		}
	})
	release := sync.OnceFunc(func() { close(died) })
	defer release()
	order := s.Place("app", "app", Object{"slow": "yes"})
	<-queued
	s.Restart()
	release()
	awaitLog(s, order, ": Creating...")
	s.Kill()
	hcp.finishSlow()
	s.Launch()
	s.Await(order, "succeeded")
	Equal(t, hcp.statuses(), `["applied"]`)
	Equal(t, len(s.CIs("stack=app", "address")), "2")
	seen := map[string]bool{}
	for line := range strings.Lines(s.OrderLog(order)) {
		if strings.Contains(line, "terraform_data.") || strings.Contains(line, "Plan: ") {
			if seen[line] {
				t.Errorf("the log has this twice: %s", line)
			}
			seen[line] = true
		}
	}
	Contains(t, s.OrderLog(order), "Plan: ", "Creation complete")
}

func aLostAnswerDoesNothingTwice(t *testing.T, hcp *service, s *Server) {
	fault, lost := losingAnswers()
	hcp.fail(fault)
	s.Order("app", "app", Object{"text": "first", "secret": secret}, "succeeded")
	s.Apply(`{kind: Policy, name: p, stage: plan, action: deny, when: 'order.parameters.text == "bad"'}`)
	s.Update("app", Object{"text": "bad"}, "rejected")
	s.Operate("app", Object{"operation": "UpdateStack", "unset": []string{"text"}}, "succeeded")
	order := s.Expect(202, "POST /stacks/app/orders", Object{"operation": "UpdateStack", "parameters": Object{"slow": "yes"}}).Value
	awaitLog(s, order, ": Creating...")
	s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	s.Await(order, "cancelled")
	Equal(t, hcp.statuses(), `["applied","discarded","applied","canceled"]`)
	s.Destroy("app")
	Equal(t, len(hcp.workspaces()), "0")
	Contains(t, strings.Join(lost(), ",")+",", "POST /workspaces,", "POST /workspaces/vars", "PATCH /workspaces/vars", "DELETE /workspaces/vars",
		"POST /workspaces/configuration-versions", "POST /runs,", "actions/apply", "actions/discard", "actions/cancel")
}

func whatOthersDoInTheServiceIsSeen(t *testing.T, hcp *service, s *Server) {
	s.Order("app", "app", Object{"text": "first"}, "succeeded")
	drifted := func() any {
		s.Operate("app", Object{"operation": "CheckDrift"}, "succeeded")
		return s.Stack("app").At("drifted").Any
	}
	Equal(t, drifted(), "false")
	preview := s.Preview("app", Object{"text": "second"})
	hcp.setText("theirs")
	hcp.planBehindItsBack()()
	Equal(t, drifted(), "true")
	stale := s.Operate("app", Object{"from_preview": preview.Text("id")}, "failed")
	Contains(t, stale.Text("error"), "the preview is stale")

	// Their run is theirs to end, so the order waits for it.
	hcp.setText("again")
	applyTheirs := hcp.planBehindItsBack()
	order := s.Expect(202, "POST /stacks/app/orders", Object{"operation": "UpdateStack"}).Value
	awaitLog(s, order, "The run waits for its turn")
	applyTheirs()
	s.Await(order, "succeeded")
	Contains(t, s.OrderLog(order), "changed outside cmpd")
	Equal(t, said(s), "first")
	Equal(t, hcp.statuses(), `["applied","applied","discarded","applied","applied"]`)
	Equal(t, s.Stack("app").At("drifted").Any, "false")
}

func aWorkspaceIsImported(t *testing.T, hcp *service, s *Server) {
	s.Order("app", "old", Object{"text": "first", "secret": secret}, "succeeded")
	Must(hcp.api.Workspaces.UpdateByID(t.Context(), hcp.onlyWorkspace().ID,
		tfe.WorkspaceUpdateOptions{Name: new("legacy"), WorkingDirectory: new("envs/prod")}))
	command := []string{"import", "app", "--stack", "app", "--existing", "legacy", "--set", "secret=" + secret, "--set"}
	Contains(t, s.CLIFails(append(command, "text=first")...), "the stack old has resources of this state already")
	s.Operate("old", Object{"operation": "AbandonStack"}, "succeeded")
	for _, v := range hcp.listVariables() {
		if v.Key == "GO_ON" {
			NoErrors(t, hcp.api.Variables.Delete(t.Context(), hcp.onlyWorkspace().ID, v.ID))
		}
	}

	var changes atomic.Int32
	hcp.fail(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			changes.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	Contains(t, s.CLIFails("import", "app", "--stack", "app"), "has no workspace app")
	Contains(t, s.CLIFails(append(command, "text=other")...), "would update terraform_data.main")
	s.CLI(append(command, "text=first")...)
	Equal(t, []any{changes.Load(), hcp.variables(), hcp.statuses()}, `[0,["secret=*","text=\"first\""],["applied"]]`)
	Equal(t, s.CIs("stack=app", "address"), `["terraform_data.main"]`)

	s.Update("app", Object{"text": "second"}, "succeeded")
	Equal(t, []string{said(s), hcp.onlyWorkspace().Name, hcp.onlyWorkspace().WorkingDirectory}, `["second","legacy","envs/prod"]`)
	s.Destroy("app")
	Equal(t, len(hcp.workspaces()), "0")
}

func aSpeculativePlanLeavesTheWorkspaceAlone(t *testing.T, hcp *service, s *Server) {
	s.Order("app", "app", Object{"text": "first", "secret": secret}, "succeeded")
	before := fmt.Sprint(hcp.variables(), hcp.statuses(), hcp.onlyWorkspace().WorkingDirectory)
	dir := Write(t, "main.tf", template+`variable "key" {
  default   = ""
  sensitive = true
}`)
	Contains(t, s.CLI("plan", "app", "--dir", dir, "--set", "text=second"), `"first" -> "second"`, "from the workspace")
	for _, name := range []string{"secret", "key"} {
		Contains(t, s.CLIFails("plan", "app", "--dir", dir, "--set", name+"=another"), "can't be given a secret")
	}
	Equal(t, fmt.Sprint(hcp.variables(), hcp.statuses(), hcp.onlyWorkspace().WorkingDirectory), before)
	s.Hidden(token, secret)
}
