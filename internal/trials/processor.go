package trials

import (
	"cmp"
	"context"

	"cmpd/internal/capi/deploy"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
	"cmpd/internal/runner"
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
func (s *Service) TryProcessor(
	ctx context.Context, caller auth.Caller, name string, request TrialRequest,
) (Trial, error) {
	if err := caller.Require(auth.Design); err != nil {
		return Trial{}, err
	}
	script, err := s.scriptToTry(ctx, name, processors.ResponseProcessor, request.Source)
	if err != nil {
		return Trial{}, err
	}
	redactor := &seal.Redactor{}
	report, snapshot, err := s.subjectOf(ctx, caller, request, redactor)
	if err != nil {
		return Trial{}, err
	}
	format := s.Scripts.States
	redacted := format.Redact(snapshot, redactor)
	report.HasState = true
	response := deploy.Response(format, nil, redacted)
	if request.Destroy {
		response = deploy.Response(format, redacted, format.Redact(&driver.Snapshot{}, redactor))
	} else {
		report.Resources = processors.Resources(redacted)
	}
	trial := Trial{Log: []string{}, Preview: cmdb.Preview{Changes: []cmdb.Change{}, Relations: []cmdb.Relation{}}}
	session := s.Scripts.NewSession(processors.Scope{
		StackID: report.StackID, Requester: caller.Name, Place: report.Place,
		DB: s.Pool, Redactor: redactor, Draft: script,
		Log: func(line string) { trial.Log = append(trial.Log, line) },
	})
	defer session.Close()
	told := processors.Response{JSON: jsonval.Text(response), Step: "test", UserID: caller.Name}
	if err := session.Process(ctx, name, told, &report); err != nil {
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

// subjectOf gives the stack and place to report for, and the snapshot. The redactor learns the stack's secrets.
func (s *Service) subjectOf(
	ctx context.Context, caller auth.Caller, request TrialRequest, redactor *seal.Redactor,
) (report cmdb.Report, snapshot *driver.Snapshot, err error) {
	report = cmdb.Report{StackID: postgres.NewID(), Place: cmdb.Place{
		AccountID: "test", AccountName: "test",
		DatacenterClass: cmdb.DatacenterClass, Location: cmp.Or(request.Location, "test"),
	}}
	// A state file that is given is of the first engine, unless it is for a stack.
	engine, data := s.Drivers.Engines()[0], []byte(jsonval.Text(request.State))
	switch {
	case request.Stack == "" && request.State == nil:
		return report, nil, fault.At("stack", "give a stack or a state")
	case request.Stack != "" && request.Account+request.Location != "":
		return report, nil, fault.At("account", "a stack has its own account and location")
	case request.Stack != "":
		last, own, err := s.asLastOrdered(ctx, caller, request.Stack, redactor)
		if err != nil {
			return report, nil, err
		}
		subject := last.Ledger.Subject()
		report.StackID, report.Place, engine = subject.StackID, last.Place, subject.Engine
		if request.State == nil {
			data = own
		}
	case request.Account != "":
		if report.Place, err = s.placeOf(ctx, request.Account, request.Location); err != nil {
			return report, nil, err
		}
	}
	if snapshot, err = s.Drivers.Inspect(engine, data); err != nil {
		return report, nil, fault.At("state", "%s", err)
	}
	return report, snapshot, nil
}

func (s *Service) placeOf(ctx context.Context, account, location string) (cmdb.Place, error) {
	access, err := s.Creds.Access(ctx, s.Pool, account, location)
	if err != nil {
		return cmdb.Place{}, err
	}
	access.Location = cmp.Or(location, access.Account.Locations[0])
	block, err := s.Blocks.Blocks.Get(ctx, s.Pool, access.Mapping.Block)
	if err != nil {
		return cmdb.Place{}, err
	}
	return runner.PlaceOf(access, block), nil
}
