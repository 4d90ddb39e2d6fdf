package deploy

import (
	"context"

	"cmpd/internal/capi"
	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

// respond makes the response from the state as saved.
func (d Deployer) respond(ctx context.Context, call capi.Call) (any, error) {
	destroy, err := isDestroy(call.Parameters)
	if err != nil {
		return nil, err
	}
	return postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (any, error) {
		after, err := d.redacted(ctx, call, call.Ledger.State)
		if err != nil {
			return nil, err
		}
		var before *driver.Snapshot
		if destroy {
			if before, err = d.redacted(ctx, call, call.Ledger.StateBefore); err != nil {
				return nil, err
			}
		}
		return Response(d.States, before, after), nil
	})
}

// resources gives the stack's snapshot as the CMDB may see it.
func (d Deployer) resources(ctx context.Context, call capi.Call) (*driver.Snapshot, error) {
	return d.redacted(ctx, call, call.Ledger.State)
}

func (d Deployer) redacted(
	ctx context.Context, call capi.Call, load func(context.Context) ([]byte, error),
) (*driver.Snapshot, error) {
	state, err := load(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := d.Drivers.Inspect(call.Ledger.Subject().Engine, state)
	if err != nil {
		return nil, err
	}
	return d.States.Redact(snapshot, call.Redactor), nil
}

// Response has the shape that ServiceNow's processors read. It takes redacted snapshots.
// Only that of a destroy has one from before.
func Response(format driver.ScriptFormat, before, after *driver.Snapshot) any {
	states := map[string]any{"state": format.Write(after)}
	if before != nil {
		states = map[string]any{"state.before": format.Write(before), "state.after": states["state"]}
	}
	return map[string]any{"terraform": states}
}
