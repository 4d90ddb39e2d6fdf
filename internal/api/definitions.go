package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Batch is definitions to store together.
type Batch struct {
	Definitions []any  `json:"definitions"`
	Set         string `json:"set,omitempty" doc:"Names these definitions as a whole, such as by their repository."`
	Prune       bool   `json:"prune,omitempty" doc:"Deletes those that were last applied in that set, and are not among these."`
}

// Conditional names a definition, and the version that it must have.
type Conditional struct {
	Named
	IfMatch string `header:"If-Match" doc:"The ETag that the definition was read with."`
}

func (c Conditional) precondition() defs.Precondition {
	if c.IfMatch == "" {
		return nil
	}
	return func(now defs.Found) bool {
		return now.Definition != nil && slices.ContainsFunc(strings.Split(c.IfMatch, ","), func(tag string) bool {
			tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
			return tag == "*" || tag == strconv.Itoa(now.Version)
		})
	}
}

type definitionReply struct {
	Status int
	ETag   string `header:"ETag" doc:"The definition's version."`
	Body   defs.Definition
}

func etag(version int) string { return `"` + strconv.Itoa(version) + `"` }

func (r *routes) definitionRoutes() {
	handle(r, route{spec: "GET /kinds", summary: "List the kinds of definition"},
		func(context.Context, auth.Caller, *struct{}) (*Reply[postgres.List[defs.KindInfo]], error) {
			return reply(postgres.List[defs.KindInfo]{Items: r.Defs.Kinds()}, nil)
		})
	handle(r, route{spec: "GET /methods", summary: "List the CAPI methods that a step can call"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[postgres.List[capi.Method]], error) {
			if err := caller.Require(auth.ReadDefinitions); err != nil {
				return nil, err
			}
			methods, err := r.Blocks.APIs.Methods(ctx, r.DB)
			return reply(postgres.List[capi.Method]{Items: methods}, err)
		})
	handle(r, route{
		spec: "POST /apply", summary: "Store definitions of any kinds, all or none", body: reflect.TypeFor[Batch](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Payload
			DryRun bool `query:"dry_run" doc:"Only check, and say what would change."`
		},
		) (*Reply[postgres.List[defs.Applied]], error) {
			var batch Batch
			if err := in.decode(maxDefinitionBody, &batch); err != nil {
				return nil, err
			}
			applied, err := r.Defs.Apply(ctx, caller, defs.Batch{
				Documents: batch.Definitions, DryRun: in.DryRun, Set: batch.Set, Prune: batch.Prune,
			})
			return reply(postgres.List[defs.Applied]{Items: applied}, err)
		})
	handle(r, route{spec: "GET /definitions", summary: "Export every stored definition, without its secrets"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[postgres.List[defs.Definition]], error) {
			all, err := r.Defs.Export(ctx, caller)
			return reply(postgres.List[defs.Definition]{Items: all}, err)
		})
	for _, kind := range r.Defs.Kinds() {
		r.kindRoutes(kind)
	}
}

func (r *routes) kindRoutes(kind defs.KindInfo) {
	one := "/" + kind.Plural + "/{name}"
	ref := func(name string) defs.Ref { return defs.Ref{Kind: kind.Name, Name: name} }
	handle(r, route{spec: "GET /" + kind.Plural, summary: "List each " + kind.Name},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Paging
			Deleted bool `query:"deleted" doc:"Lists those that were deleted instead, each as it last was."`
		},
		) (*Reply[postgres.List[defs.Definition]], error) {
			if in.Deleted {
				return reply(r.Defs.ListDeleted(ctx, caller, kind.Name, in.page()))
			}
			return reply(r.Defs.List(ctx, caller, kind.Name, in.page()))
		})
	handle(r, route{spec: "GET " + one, summary: "Read a " + kind.Name, reply: kind.Type},
		func(ctx context.Context, caller auth.Caller, in *Named) (*definitionReply, error) {
			found, err := r.Defs.Get(ctx, caller, ref(in.Name))
			return &definitionReply{Status: http.StatusOK, ETag: etag(found.Version), Body: found.Definition}, err
		})
	handle(r, route{spec: "GET " + one + "/versions", summary: "List the versions of a " + kind.Name},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[postgres.List[defs.Version]], error) {
			return reply(r.Defs.Versions(ctx, caller, ref(in.Name), in.page()))
		})
	handle(r, route{spec: "PUT " + one, summary: "Store a " + kind.Name, body: kind.Type, reply: kind.Type},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Conditional
			IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"Stores it only if there is none of that name."`
			DryRun      bool   `query:"dry_run" doc:"Only check it, and store nothing."`
			Payload
		},
		) (*definitionReply, error) {
			if in.IfNoneMatch != "" && in.IfMatch != "" {
				return nil, fault.At("If-None-Match", "this can't be given together with If-Match")
			}
			batch := defs.Batch{If: in.precondition(), OnlyNew: in.IfNoneMatch != "", DryRun: in.DryRun}
			return r.put(ctx, caller, ref(in.Name), batch, &in.Payload)
		})
	handle(r, route{spec: "DELETE " + one, summary: "Delete a " + kind.Name},
		func(ctx context.Context, caller auth.Caller, in *Conditional) (*struct{}, error) {
			return nil, r.Defs.Delete(ctx, caller, ref(in.Name), in.precondition())
		})
}

// put stores the payload as the one document of the batch.
func (r *routes) put(
	ctx context.Context, caller auth.Caller, ref defs.Ref, batch defs.Batch, payload *Payload,
) (*definitionReply, error) {
	document := map[string]any{}
	if err := payload.decode(maxDefinitionBody, &document); err != nil {
		return nil, err
	}
	for field, fromRoute := range map[string]string{"kind": ref.Kind, "name": ref.Name} {
		if given, _ := defs.Scalar(document[field]); document[field] != nil && given != fromRoute {
			return nil, fault.At(field, "the route says %q, and the body something else", fromRoute)
		}
		document[field] = fromRoute
	}
	batch.Documents = []any{document}
	applied, err := r.Defs.Apply(ctx, caller, batch)
	if err != nil {
		return nil, withoutIndex(err)
	}
	stored := &definitionReply{Status: http.StatusOK, ETag: etag(applied[0].Version), Body: applied[0].After}
	if applied[0].Action == defs.Created {
		stored.Status = http.StatusCreated
	}
	return stored, nil
}

// withoutIndex takes the place in the batch off each location, for a batch of one.
func withoutIndex(err error) error {
	if invalid, ok := errors.AsType[*fault.Error](err); ok {
		for i, problem := range invalid.Problems {
			invalid.Problems[i].Location = strings.TrimPrefix(problem.Location, "[0].")
		}
	}
	return err
}
