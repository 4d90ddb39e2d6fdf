package blocks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
)

// maxShown is how much of one text in a step's parameters or response is shown on the order.
const maxShown = 64 << 10

// Request is one operation to run on one stack.
type Request struct {
	Sequence *Sequence
	// Parameters and Context are what parameter.X and context.order.X read.
	Parameters, Context map[string]any
	RandomNumber        json.Number
	Requester, Group    string
	Place               cmdb.Place
	Credential          *creds.Credential
	// Arguments are what the order gives for the operation's own parameters.
	Arguments map[string]any
	Intent    capi.Intent
	// Narrow runs only the Terraform step, and the steps that are marked read_only. A Rehearsal is a narrow run that is
	// to give the plan of the whole one, and so runs the scripts before that step too.
	Narrow, Rehearsal bool
	// Abort, if set, is the failure that ends a suspended order. Only its undos run.
	Abort error
	// Earlier are the steps of the order that this one retries, or its own if it goes on or is being salvaged.
	Earlier []StepRecord
	// Resumed is set where the order is no retry, and goes on from its own steps.
	Resumed bool
	// Interrupted reports whether the worker has to let go of the order, which leaves no time for undos.
	Interrupted func() bool

	Ledger   capi.Ledger
	Recorder Recorder
	Redactor *seal.Redactor
	Log      func(line string)
}

// operationRun is the state of one operation while its steps run.
type operationRun struct {
	Request
	service *Service
	scripts *processors.Session
	records []*StepRecord
	// bound holds the parameters of each operation that has been entered.
	bound map[*node]map[string]any
	// past is nil until a step needs it.
	past []pastCall
	// tried holds the calls whose undo this order has run, so that none runs twice.
	tried []string
	// hasLastingEffect is set once the order has, or has taken over, an effect that no undo takes back.
	hasLastingEffect bool
	// onlyProcessors is set if the failure came after a call that did its work.
	onlyProcessors bool
}

func (s *Service) newRun(order Request) *operationRun {
	scripts := s.scripts.NewSession(processors.Scope{
		StackID: order.Ledger.Subject().StackID, Requester: order.Requester, Place: order.Place, DB: s.pool,
		Redactor: order.Redactor, Log: order.Log,
	})
	return &operationRun{Request: order, service: s, bound: map[*node]map[string]any{}, scripts: scripts}
}

// Run runs the steps in order, until one fails, and then the undos. If ctx ends, the step at hand stops
// gently, and its processors still run.
func (s *Service) Run(ctx context.Context, order Request) (err error) {
	r := s.newRun(order)
	defer r.scripts.Close()
	r.loadRecords()
	for _, n := range r.Sequence.nodes {
		if err := r.save(ctx, n); err != nil {
			return err
		}
	}
	root := r.Sequence.root
	given := maps.Clone(r.Parameters)
	maps.Copy(given, r.Arguments)
	if r.bound[root], err = r.bind(root.callee, given); err != nil {
		return err
	}
	failure := r.Abort
	if failure == nil {
		failure = r.steps(ctx, root)
	}
	if failure == nil || r.Narrow || r.onlyProcessors || r.Interrupted() || errors.Is(failure, driver.ErrInterrupted) ||
		capi.IsSuspension(failure) {
		return failure
	}
	return errors.Join(failure, r.rollBack(context.WithoutCancel(ctx)))
}

// loadRecords gives each step its record: for a retry, that of a call which still stands.
func (r *operationRun) loadRecords() {
	stale := false
	for _, n := range r.Sequence.nodes {
		record := StepRecord{StepReport: n.pending()}
		if i := slices.IndexFunc(r.Earlier, func(e StepRecord) bool { return e.Name == n.path && e.Called }); i >= 0 {
			earlier := r.Earlier[i]
			stale = stale || earlier.undone() || earlier.undoMayHaveWorked()
			// A step that runs again may give another response, which the engine has to apply.
			if earlier.inEffect() && (!stale || !n.method.Stateful) {
				record = earlier
				r.hasLastingEffect = r.hasLastingEffect || !r.Resumed || n.method.Stateful ||
					len(n.ResponseProcessors) > 0
			}
		}
		r.records = append(r.records, &record)
	}
}

func (r *operationRun) steps(ctx context.Context, parent *node) error {
	for _, n := range parent.children {
		if err := ctx.Err(); err != nil {
			return err
		}
		record := r.records[n.position]
		if record.undoMayHaveWorked() && n.undo != nil {
			if err := r.undo(ctx, n); err != nil {
				return err
			}
			// The new call takes this record, so it has to tell later orders that the old one is gone.
			next := n.pending()
			next.Replaces = record.CallID
			*record = StepRecord{StepReport: next}
		}
		if record.Status == Succeeded && n.callee == nil {
			r.Log(fmt.Sprintf("Step %s had finished already.", n.path))
			continue
		}
		if err := r.finish(ctx, n, record, r.step(ctx, n, record, r.scopeOf(n))); err != nil {
			return fmt.Errorf("step %s: %w", n.Name, err)
		}
	}
	return nil
}

func (r *operationRun) save(ctx context.Context, n *node) error {
	return r.Recorder.SaveStep(context.WithoutCancel(ctx), n.position, *r.records[n.position])
}

func (r *operationRun) methodCall(n *node, parameters map[string]any) capi.Call {
	return capi.Call{
		Step: n.path, Intent: r.Intent, Parameters: parameters, OrderParameters: r.Parameters,
		Ledger: r.Ledger, Redactor: r.Redactor, Log: r.Log,
	}
}

// finish records how a step ended. One that was stopped is left running, for the order to mark with its own status.
func (r *operationRun) finish(ctx context.Context, n *node, record *StepRecord, failure error) error {
	record.FinishedAt = new(time.Now())
	switch {
	case capi.IsSuspension(failure):
		record.Status, record.FinishedAt = Pending, nil
	case failure != nil && ctx.Err() != nil:
	case failure != nil:
		record.Status, record.Error = Failed, jsonval.Shorten(r.Redactor.Text(failure.Error()), maxShown)
	case record.Status == Running:
		record.Status = Succeeded
	}
	return errors.Join(failure, r.save(ctx, n))
}

// step runs a step or an undo.
func (r *operationRun) step(ctx context.Context, n *node, record *StepRecord, in scope) error {
	record.Status, record.Error, record.StartedAt, record.FinishedAt = Running, "", new(time.Now()), nil
	if record.Called && n.callee == nil {
		r.Log(fmt.Sprintf("Step %s: %s had finished already, so only its processors run.", n.path, n.method.Method))
		return r.storeAndProcess(ctx, n, record, nil)
	}
	var parameters map[string]any
	var skip string
	err := postgres.RetryWhileDown(ctx, func(ctx context.Context) (err error) {
		parameters, skip, err = r.prepareStep(ctx, n, record, in)
		return err
	})
	if err != nil {
		return err
	}
	if skip != "" {
		r.Log(fmt.Sprintf("Step %s is skipped: %s.", n.path, skip))
		r.skip(n, record)
		return r.saveInside(ctx, n)
	}
	record.Parameters, _ = shown(r.Redactor.Value(parameters)).(map[string]any)
	if record.CallID == "" {
		record.CallID = postgres.NewID()
	}
	if n.callee != nil {
		return r.callOperation(ctx, n, record, parameters)
	}
	return r.callMethod(ctx, n, record, parameters)
}

// prepareStep gives a step's parameters, or the reason to skip it.
func (r *operationRun) prepareStep(
	ctx context.Context, n *node, record *StepRecord, in scope,
) (parameters map[string]any, skip string, err error) {
	if r.leavesOut(n) {
		return nil, "it is not marked read_only", nil
	}
	if n.Undoes != "" && !record.Called {
		if record.Undid, err = in.callsInEffect(ctx, n.Undoes); err != nil {
			return nil, "", err
		} else if len(record.Undid) == 0 {
			return nil, "nothing is left of the step " + n.Undoes, nil
		}
	}
	in.undoing = record.Undid
	holds, err := in.conditionHolds(ctx, n.Step)
	switch {
	case err != nil:
		err = fmt.Errorf("condition: %w", err)
	case !holds:
		return nil, "its condition is false", nil
	default:
		parameters, err = in.evaluate(ctx, "parameter", n.Parameters, n.method)
	}
	// A stack that never got an address, or has given it back, must still be destroyed, and release nothing.
	// And a rehearsal goes on without a script that needs a skipped step.
	gone, ok := errors.AsType[noResponse](err)
	if ok && (r.Sequence.name == DeleteStack || r.Rehearsal && !n.isReadOnly()) {
		return nil, gone.Error(), nil
	}
	return parameters, "", err
}

func (r *operationRun) skip(n *node, record *StepRecord) {
	if !record.Called || n.callee != nil {
		record.Status = Skipped
	}
	for _, child := range n.children {
		r.skip(child, r.records[child.position])
	}
}

func (r *operationRun) saveInside(ctx context.Context, n *node) error {
	for _, child := range n.children {
		if err := r.save(ctx, child); err != nil {
			return err
		}
		if err := r.saveInside(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

func (r *operationRun) callMethod(ctx context.Context, n *node, record *StepRecord, parameters map[string]any) error {
	r.Log(fmt.Sprintf("Step %s: %s", n.path, n.method.Method))
	// The mark comes first, so that it is there if the worker dies in the call. The deploy method sets its own.
	record.Effect = n.Type == cloudAPI && !n.method.Stateful && !n.isReadOnly() && (!n.method.ReadOnly || n.undo != nil)
	if record.Effect {
		if err := r.Recorder.MarkEffect(ctx); err != nil {
			record.Effect = false
			return err
		}
	}
	if err := r.save(ctx, n); err != nil {
		return err
	}
	var response any
	var failure error
	if n.method.Stateful {
		response, failure = n.method.Run(ctx, r.methodCall(n, parameters))
	} else {
		// These read the database before they act, if at all.
		response, failure = postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (any, error) {
			if n.Type == scriptStep {
				return r.scripts.Execute(ctx, n.Script, parameters)
			}
			return n.method.Run(ctx, r.methodCall(n, parameters))
		})
	}
	if _, unchanged := errors.AsType[capi.Unchanged](failure); unchanged {
		record.Effect = false
	}
	if response == nil && failure != nil {
		return failure
	}
	record.Called, record.Response, record.Shown = failure == nil, response, shown(response)
	return r.storeAndProcess(ctx, n, record, failure)
}

// storeAndProcess stores a response, and runs its processors.
func (r *operationRun) storeAndProcess(ctx context.Context, n *node, record *StepRecord, failure error) error {
	ctx = context.WithoutCancel(ctx)
	err := r.save(ctx, n)
	if err == nil && record.Called && n.method.Stateful {
		err = r.markKeptBefore(ctx, n)
	}
	if err == nil && !r.Intent.PlanOnly {
		err = postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
			return r.process(ctx, n, record.Response)
		})
	}
	r.onlyProcessors = record.Called && err != nil
	return errors.Join(failure, err)
}

// callOperation runs the steps of another operation. Its outputs are the step's response.
func (r *operationRun) callOperation(
	ctx context.Context, n *node, record *StepRecord, parameters map[string]any,
) (err error) {
	r.Log(fmt.Sprintf("Step %s: %s of %s", n.path, n.Operation, n.Block))
	if r.bound[n], err = r.bind(n.callee, parameters); err != nil {
		return err
	}
	if err := r.save(ctx, n); err != nil {
		return err
	}
	if err := r.steps(ctx, n); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	inside := scope{
		operationRun: r, call: n, before: len(r.records), lenient: r.Sequence.name == DeleteStack || r.Narrow,
	}
	outputs, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (map[string]any, error) {
		return inside.evaluate(ctx, "output", n.callee.Outputs, capi.Method{})
	})
	if err != nil {
		return err
	}
	// Stored, it would be masked, and quietly give later steps a wrong value.
	if seal.HasSecret(outputs) {
		return errors.New("an operation's outputs can't hold a secret")
	}
	record.Called, record.Response = true, r.Redactor.Value(outputs)
	record.Shown = shown(record.Response)
	return r.storeAndProcess(ctx, n, record, nil)
}

func shown(value any) any {
	return jsonval.Map(value, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			return jsonval.Shorten(text, maxShown)
		}
		return leaf
	})
}
