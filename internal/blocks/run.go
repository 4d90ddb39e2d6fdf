package blocks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/expr"
	"cmpd/internal/jsonval"
	"cmpd/internal/processors"
	"cmpd/internal/seal"

	"github.com/jackc/pgx/v5"
)

// maxShown is how much of one text in a step's parameters or response is shown on the order.
const maxShown = 64 << 10

// Order is one operation to run on one stack.
type Order struct {
	Steps []Step
	// Parameters and Context are what parameter.X and context.order.X read.
	Parameters, Context map[string]any
	RandomNumber        json.Number
	Requester, Group    string
	Place               cmdb.Place
	Credential          *creds.Credential
	// Earlier are the steps of the order that this one retries, or its own if it is being salvaged.
	Earlier []StepRecord

	Ledger   capi.Ledger
	Recorder Recorder
	Redactor *seal.Redactor
	Log      func(line string)
}

type run struct {
	Order
	service *Service
	scripts *processors.Session
	records []*StepRecord
}

func (s *Service) newRun(order Order) *run {
	return &run{Order: order, service: s, scripts: s.scripts.NewSession(processors.Order{
		StackID: order.Ledger.Claim().StackID, Requester: order.Requester, Place: order.Place, DB: s.pool, Redactor: order.Redactor, Log: order.Log,
	})}
}

// Run runs the steps in order, until one fails. If ctx ends, the step at hand stops gently, and its processors still run.
func (s *Service) Run(ctx context.Context, order Order) error {
	r := s.newRun(order)
	defer r.scripts.Close()
	for i, step := range order.Steps {
		record := StepRecord{StepReport: StepReport{Name: step.Name, Key: step.Key, Status: Pending}}
		if j := slices.IndexFunc(order.Earlier, func(e StepRecord) bool { return e.Name == step.Name && e.Called }); j >= 0 {
			record = order.Earlier[j]
		}
		r.records = append(r.records, &record)
		if err := r.save(ctx, i); err != nil {
			return err
		}
	}
	for i, step := range order.Steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.records[i].Status == Succeeded {
			r.Log(fmt.Sprintf("Step %s had finished already.", step.Name))
			continue
		}
		if err := r.finish(ctx, i, r.step(ctx, i)); err != nil {
			return fmt.Errorf("step %s: %w", step.Name, err)
		}
	}
	return nil
}

// Salvage runs the processors of the step at which an order's worker died, on the state as saved.
func (s *Service) Salvage(ctx context.Context, order Order) error {
	r := s.newRun(order)
	defer r.scripts.Close()
	for _, record := range slices.Backward(order.Earlier) {
		i := slices.IndexFunc(order.Steps, func(step Step) bool { return step.Name == record.Name })
		if i < 0 || record.Parameters == nil {
			continue
		}
		method, _, err := s.Methods.Find(record.Key)
		if err == nil && !record.Called {
			record.Response, err = method.Salvage(ctx, r.call(record.Parameters))
		}
		if err != nil {
			return err
		}
		return r.process(ctx, order.Steps[i], method, record.Response)
	}
	return nil
}

func (r *run) save(ctx context.Context, i int) error {
	return r.Recorder.SaveStep(context.WithoutCancel(ctx), i, *r.records[i])
}

func (r *run) call(parameters map[string]any) capi.Call {
	return capi.Call{Parameters: parameters, Ledger: r.Ledger, Redactor: r.Redactor, Log: r.Log}
}

// finish records how a step ended. One that was stopped is left running, for the order to mark with its own status.
func (r *run) finish(ctx context.Context, i int, failure error) error {
	record := r.records[i]
	record.FinishedAt = new(time.Now())
	switch {
	case failure != nil && ctx.Err() != nil:
	case failure != nil:
		record.Status, record.Error = Failed, jsonval.Shorten(r.Redactor.Text(failure.Error()), maxShown)
	case record.Status == Running:
		record.Status = Succeeded
	}
	return errors.Join(failure, r.save(ctx, i))
}

func (r *run) step(ctx context.Context, i int) error {
	step, record := r.Steps[i], r.records[i]
	record.Status, record.Error, record.StartedAt, record.FinishedAt = Running, "", new(time.Now()), nil
	method, _, err := r.service.Methods.Find(step.Key)
	if err != nil {
		return err
	}
	if record.Called {
		r.Log(fmt.Sprintf("Step %s: %s had finished already, so only its processors run.", step.Name, step.Method))
		if err := r.save(ctx, i); err != nil {
			return err
		}
		return r.process(context.WithoutCancel(ctx), step, method, record.Response)
	}
	if holds, err := r.conditionHolds(ctx, step); err != nil {
		return fmt.Errorf("condition: %w", err)
	} else if !holds {
		r.Log(fmt.Sprintf("Step %s is skipped: its condition is false.", step.Name))
		record.Status = Skipped
		return nil
	}
	r.Log(fmt.Sprintf("Step %s: %s", step.Name, step.Method))
	parameters, err := r.evaluate(ctx, step, method)
	if err != nil {
		return err
	}
	record.Parameters, _ = shown(r.Redactor.Value(parameters)).(map[string]any)
	if err := r.save(ctx, i); err != nil {
		return err
	}
	response, failure := method.Run(ctx, r.call(parameters))
	if response == nil {
		return failure
	}
	record.Called, record.Response, record.Shown = failure == nil, response, shown(response)
	if err := r.save(ctx, i); err != nil {
		return errors.Join(failure, err)
	}
	return errors.Join(failure, r.process(context.WithoutCancel(ctx), step, method, response))
}

func shown(value any) any {
	return jsonval.Map(value, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			return jsonval.Shorten(text, maxShown)
		}
		return leaf
	})
}

func (r *run) conditionHolds(ctx context.Context, step Step) (bool, error) {
	if strings.TrimSpace(step.Condition) == "" {
		return true, nil
	}
	text, err := expr.Parse(step.Condition)
	if err != nil {
		return false, err
	}
	condition, err := text.Condition(ctx, r)
	if err != nil {
		return false, err
	}
	return r.scripts.Holds(ctx, condition)
}

func (r *run) evaluate(ctx context.Context, step Step, method capi.Method) (map[string]any, error) {
	values := map[string]any{}
	for _, name := range defs.Keys(step.Parameters) {
		parameter, errName := method.Parameter(name)
		parsed, err := expr.ParseValue(step.Parameters[name])
		if err = errors.Join(errName, err); err == nil {
			values[name], err = parsed.Eval(ctx, r)
		}
		if text, isText := values[name].(string); isText && parameter.Object && err == nil {
			values[name], err = asObject(text, parsed.IsWhole())
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	return values, nil
}

// asObject reads the JSON text that an include returns for a parameter. Text that was joined from
// parts is not read, since a value in it could have changed its shape.
func asObject(text string, whole bool) (any, error) {
	if strings.TrimSpace(text) == "" {
		return map[string]any{}, nil
	}
	if value, err := jsonval.Decode([]byte(text)); whole && err == nil {
		return value, nil
	}
	return nil, errNoObject
}

var errNoObject = errors.New("it must be a JSON object, with any expressions inside its strings or in place of its values")

// process runs a step's processors, and commits all that they say to the CMDB, or nothing.
func (r *run) process(ctx context.Context, step Step, method capi.Method, response any) error {
	claim := r.Ledger.Claim()
	report := cmdb.Report{StackID: claim.StackID, OrderID: claim.OrderID, Place: r.Place, HasState: method.Stateful}
	input := processors.Response{
		JSON: jsonval.Text(response), CorrelationID: claim.OrderID, Step: step.Name, UserID: r.Requester, GroupID: r.Group,
	}
	for _, name := range step.ResponseProcessors {
		if err := r.scripts.Process(ctx, name, input, &report); err != nil {
			return err
		}
	}
	if method.Stateful {
		state, err := capi.RedactedState(ctx, r.Ledger, false, r.Redactor)
		if err != nil {
			return err
		}
		report.Resources = processors.Resources(state)
		if len(step.ResponseProcessors) == 0 && state.Managed() > 0 {
			r.Log(fmt.Sprintf("Warning: step %s has no response processor, so its resources get no CIs.", step.Name))
		}
	}
	var counts cmdb.Counts
	err := pgx.BeginFunc(ctx, r.service.pool, func(tx pgx.Tx) (err error) {
		if err = r.Ledger.Fence(ctx, tx); err == nil {
			counts, err = r.service.cmdb.Reconcile(ctx, tx, report)
		}
		return err
	})
	if err == nil {
		r.Log(fmt.Sprintf("CMDB: %d created, %d updated, %d retired.", counts.Created, counts.Updated, counts.Retired))
	}
	return err
}
