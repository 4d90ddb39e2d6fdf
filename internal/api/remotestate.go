package api

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

var remoteStatePath = regexp.MustCompile(`^` + Prefix + `/stacks/[^/]+/remote-state$`)

const remoteStateIsReadOnly = "cmpd keeps this state, and only an order changes it. This address gives its outputs: " +
	"read it with terraform_remote_state, and do not use it as a backend"

func (r *routes) sharingRoutes() {
	handle(r, route{
		spec:    "GET /stacks/{stack}/remote-state",
		summary: "Read a stack's outputs as a state, for Terraform's http backend; takes Basic too",
	},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*fileReply, error) {
			state, err := r.Stacks.RemoteState(ctx, caller, in.Stack)
			return &fileReply{"application/json", state}, err
		})
	handle(r, route{spec: "GET /shared-outputs", summary: "List the outputs that are shared with your groups"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Search string `query:"search" doc:"A part of the stack's name."`
			Paging
		},
		) (*Reply[postgres.List[stacks.SharedOutputs]], error) {
			return reply(r.Stacks.SharedWith(ctx, caller, in.Search, in.page()))
		})
}

// refuseStateChanges answers any other method on a remote state, whether or not there is such a stack.
func refuseStateChanges(otherwise http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if !remoteStatePath.MatchString(request.URL.Path) {
			otherwise(w, request)
			return
		}
		w.Header().Set("Allow", http.MethodGet)
		if request.Method != "LOCK" {
			WriteProblem(w, http.StatusMethodNotAllowed, remoteStateIsReadOnly)
			return
		}
		// The only text of a reply that the engines show is the id of a lock which another holds.
		w.Header().Set("Content-Type", problemType)
		w.WriteHeader(http.StatusLocked)
		_ = json.NewEncoder(w).Encode(struct {
			*Problem
			ID  string `json:"ID"`
			Who string `json:"Who"`
		}{newProblem(http.StatusLocked, remoteStateIsReadOnly), remoteStateIsReadOnly, "cmpd"})
	}
}
