package api

import (
	"context"

	"cmpd/internal/costs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// CostGrouping says what costs are added up by.
type CostGrouping struct {
	GroupBy string `query:"group_by" default:"group" doc:"group, owner, item, account or label:KEY."`
}

func (r *routes) costRoutes() {
	handle(r, route{spec: "GET /costs", summary: "Say what the caller's share of the estate costs by the month"},
		func(ctx context.Context, caller auth.Caller, in *CostGrouping) (*Reply[*costs.Report], error) {
			return reply(r.Costs.Report(ctx, caller, in.GroupBy, 1))
		})
	handle(r, route{spec: "GET /costs/history", summary: "Say what that monthly cost was at the end of each day"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			CostGrouping
			Days int `query:"days" default:"30" doc:"How many days up to today, at most 1096."`
		},
		) (*Reply[postgres.List[costs.Point]], error) {
			report, err := r.Costs.Report(ctx, caller, in.GroupBy, in.Days)
			if err != nil {
				return nil, err
			}
			points, err := report.History(nil)
			return reply(postgres.List[costs.Point]{Items: points}, err)
		})
	handle(r, route{spec: "GET /stacks/{stack}/cost", summary: "Say what each CI of a stack costs, and by which price"},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[postgres.List[costs.Line]], error) {
			lines, err := r.Stacks.CostLines(ctx, caller, in.Stack)
			return reply(postgres.List[costs.Line]{Items: lines}, err)
		})
}
