package runner

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
)

// readsSource is the source of the findings about the states that a template reads.
const readsSource = "remote-state"

// TakeOutputs records the links of an order that is to apply its template. A destroy, a drift check and a repair have
// to work whatever has become of the other stack, as they do with an $output.
func (l ledger) TakeOutputs(
	ctx context.Context, step string, destroys bool, reads []driver.StateRead,
) ([]driver.TakenOutputs, error) {
	stack, err := stacks.Get(ctx, l.Pool, l.order.StackID)
	if err != nil {
		return nil, err
	}
	reader := stacks.Reader{
		Stack: stack, ConfigProvider: l.inputs.Item.ConfigProvider,
		MayKeepLast: destroys || orders.TraitsOf(l.order.Operation).LeavesTemplateAlone(),
	}
	if reader.Owner, err = l.ownerOf(ctx, stack); err != nil {
		return nil, err
	}
	// What cmpd does unasked has the owner's rights, since they see the order.
	if reader.Caller = l.requester; l.requester.Kind == auth.Itself {
		reader.Caller = reader.Owner
	}
	reading, err := l.Stacks.ReadStates(ctx, l.Pool, reader, reads)
	if err != nil {
		return nil, asDenial(err)
	}
	l.redactor.Add(reading.Secrets)
	var inCycle []string
	if len(reading.Sources) > 0 && !reader.MayKeepLast && !l.order.ReadOnly() {
		err = l.underFence(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
			inCycle, err = stacks.RecordReads(ctx, tx, stack, l.order.ID, reading.Sources)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	found := l.findingsOf(reading.Warnings)
	if err := l.Plans.SaveFindings(ctx, l.Pool, l.order.ID, step+" "+readsSource, found); err != nil {
		return nil, err
	}
	for _, note := range reading.Notes {
		l.log.Add(note.String() + ".")
	}
	for _, warning := range reading.Warnings {
		l.log.Add("Warning: " + warning.String() + ".")
	}
	for _, name := range inCycle {
		l.log.Add(fmt.Sprintf("Warning: no link to the stack %s is recorded, since it takes this one's outputs.", name))
	}
	return reading.Taken, nil
}

// ownerOf gives one with no rights for an owner who is disabled.
func (l ledger) ownerOf(ctx context.Context, stack *stacks.Stack) (auth.Caller, error) {
	owner, err := l.Stacks.Users.Caller(ctx, l.Pool, stack.Owner)
	if fault.CodeOf(err) == fault.Unauthenticated {
		return auth.Caller{Name: stack.Owner}, nil
	}
	return owner, err
}

func (l ledger) findingsOf(warnings []stacks.Remark) (report policy.Report) {
	var findings []policy.Finding
	for _, warning := range warnings {
		findings = append(findings, policy.Finding{
			Source: readsSource, Kind: policy.KindCheck, Action: policy.Warn,
			Address: l.redactor.Text(warning.By), Message: l.redactor.Text(warning.String()),
		})
	}
	report.Add(policy.Report{Findings: findings})
	return report
}
