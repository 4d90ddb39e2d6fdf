package stacks

import (
	"cmp"
	"context"

	"cmpd/internal/blocks"
	"cmpd/internal/capi/terraform"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
)

// TrialRequest asks what a response processor would do with a state.
type TrialRequest struct {
	Stack    string `json:"stack,omitempty" doc:"The stack whose state, place and CIs it works on."`
	State    any    `json:"state,omitempty" doc:"A state file, instead of the stack's own."`
	Account  string `json:"account,omitempty" doc:"Without a stack: the account that the state is in."`
	Location string `json:"location,omitempty"`
	Destroy  bool   `json:"destroy,omitempty" doc:"Gives the response of a destroy that left nothing, instead of an apply's."`
	Source   string `json:"source,omitempty" doc:"JavaScript to run in place of the stored script, which need not exist."`
}

// Trial is what a processor would do.
type Trial struct {
	cmdb.Preview
	Log   []string `json:"log" nullable:"false"`
	Error string   `json:"error" doc:"Why an order would fail; empty if it would not."`
	Line  int      `json:"line,omitempty" doc:"The line of the script at which it failed."`
}

// TryProcessor runs a response processor as an order would, and changes nothing.
func (s *Service) TryProcessor(ctx context.Context, caller auth.Caller, name string, request TrialRequest) (trial Trial, err error) {
	if err := caller.Require(auth.Design); err != nil {
		return trial, err
	}
	script, err := s.scriptToTry(ctx, name, processors.ResponseProcessor, request.Source)
	if err != nil {
		return trial, err
	}
	redactor := &seal.Redactor{}
	report, state, err := s.trialSubject(ctx, caller, request, redactor)
	if err != nil {
		return trial, err
	}
	state = state.ForScripts(redactor)
	states := terraform.Response(nil, state)
	if report.HasState, report.Resources = true, processors.Resources(state); request.Destroy {
		nothing, _ := tfstate.ParseOrEmpty(nil)
		states, report.Resources = terraform.Response(state, nothing), nil
	}
	trial = Trial{Log: []string{}, Preview: cmdb.Preview{Changes: []cmdb.Change{}, Relations: []cmdb.Relation{}}}
	session := s.Scripts.NewSession(processors.Scope{
		StackID: report.StackID, Requester: caller.Name, Place: report.Place, DB: s.Pool, Redactor: redactor, Draft: script,
		Log: func(line string) { trial.Log = append(trial.Log, line) },
	})
	defer session.Close()
	response := processors.Response{JSON: jsonval.Text(states), Step: "test", UserID: caller.Name}
	if err := session.Process(ctx, name, response, &report); err != nil {
		trial.Error, trial.Line = redactor.Text(err.Error()), processors.LineOf(err, name)
		return trial, ctx.Err()
	}
	preview, err := s.CMDB.Preview(ctx, report)
	if fault.CodeOf(err) == fault.Invalid {
		trial.Error = err.Error()
		return trial, nil
	}
	trial.Preview = preview
	return trial, err
}

func (s *Service) scriptToTry(ctx context.Context, name, scriptType, source string) (*processors.Script, error) {
	if source == "" {
		return s.Scripts.Find(ctx, s.Pool, name, scriptType)
	}
	return processors.Draft(ctx, name, scriptType, source)
}

// trialSubject gives the stack and place to report for, and the state. The redactor learns the stack's secrets.
func (s *Service) trialSubject(ctx context.Context, caller auth.Caller, request TrialRequest, redactor *seal.Redactor) (report cmdb.Report, state *tfstate.State, err error) {
	data := []byte(jsonval.Text(request.State))
	report = cmdb.Report{StackID: postgres.NewID(), Place: cmdb.Place{
		AccountID: "test", AccountName: "test", DatacenterClass: cmdb.DatacenterClass, Location: cmp.Or(request.Location, "test"),
	}}
	switch {
	case request.Stack == "" && request.State == nil:
		err = fault.At("stack", "give a stack or a state")
	case request.Stack != "" && request.Account+request.Location != "":
		err = fault.At("account", "a stack has its own account and location")
	case request.Stack != "":
		order, own, err := s.stackSubject(ctx, caller, request.Stack, redactor)
		if err != nil {
			return report, nil, err
		}
		if report.StackID, report.Place = order.Ledger.Claim().StackID, order.Place; request.State == nil {
			data = own
		}
	case request.Account != "":
		report.Place, err = s.accountPlace(ctx, request.Account, request.Location)
	}
	if err != nil {
		return report, nil, err
	}
	if state, err = tfstate.Parse(data); err != nil {
		return report, nil, fault.At("state", "%s", err)
	}
	return report, state, nil
}

func (s *Service) accountPlace(ctx context.Context, account, location string) (cmdb.Place, error) {
	access, err := s.Creds.Access(ctx, s.Pool, account, location)
	if err != nil {
		return cmdb.Place{}, err
	}
	access.Location = cmp.Or(location, access.Account.Locations[0])
	block, err := s.Blocks.Blocks.Get(ctx, s.Pool, access.Mapping.Block)
	if err != nil {
		return cmdb.Place{}, err
	}
	return placeOf(access, block), nil
}

// stackSubject gives a stack's state, and the order that made it, as its steps saw it.
func (s *Service) stackSubject(ctx context.Context, caller auth.Caller, idOrName string, redactor *seal.Redactor) (order blocks.Request, state []byte, err error) {
	stack, state, err := s.currentState(ctx, caller, idOrName, (*Stack).requireOperates)
	if err != nil {
		return order, nil, err
	}
	if stack.EndedAt != nil {
		return order, nil, stack.hasEnded()
	}
	// The order that made the state knows the places of all its providers, and its secrets.
	orders, err := selectOrders(ctx, s.Pool, `JOIN states ON order_id = o.id AND NOT set_aside WHERE s.id = $1 ORDER BY o.number DESC LIMIT 1`, stack.ID)
	if err != nil {
		return order, nil, err
	}
	l := s.newLedger(orders[0])
	l.redactor = redactor
	order, err = l.blockOrder(ctx)
	// For an order that is yet to come, the steps of every order so far are past.
	order.Recorder = s.newLedger(&Order{StackID: stack.ID, fence: stack.fence})
	return order, state, err
}
