package api

import (
	"context"
	"reflect"

	"cmpd/internal/blocks"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/trials"
)

func (r *routes) trialRoutes() {
	handle(r, route{
		spec: "POST /scripts/{name}/test", summary: "Say what a response processor would change, and change nothing",
		body: reflect.TypeFor[trials.TrialRequest](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[trials.Trial], error) {
			var request trials.TrialRequest
			if err := in.decode(maxDefinitionBody, &request); err != nil {
				return nil, err
			}
			return reply(r.Trials.TryProcessor(ctx, caller, in.Name, request))
		})
	handle(r, route{
		spec: "POST /scripts/{name}/call", summary: "Say what an include, a cloud script or a step returns",
		body: reflect.TypeFor[trials.CallRequest](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[trials.Called], error) {
			var request trials.CallRequest
			if err := in.decode(maxDefinitionBody, &request); err != nil {
				return nil, err
			}
			return reply(r.Trials.TryCall(ctx, caller, in.Name, request))
		})
	handle(r, route{
		spec: "POST /stacks/{stack}/evaluate", summary: "Give expressions their values for a stack",
		body: reflect.TypeFor[blocks.Questions](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Payload
		},
		) (*Reply[postgres.List[blocks.Answer]], error) {
			var questions blocks.Questions
			if err := in.decode(maxOrderBody, &questions); err != nil {
				return nil, err
			}
			answers, err := r.Trials.TryExpressions(ctx, caller, in.Stack, questions)
			return reply(postgres.List[blocks.Answer]{Items: answers}, err)
		})
}
