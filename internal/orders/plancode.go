package orders

import (
	"context"
	"encoding/base64"
	"path"
	"strings"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

// PlanRequest asks for a speculative plan, and says where its code is.
type PlanRequest struct {
	Ref        string         `json:"ref,omitempty" doc:"A branch, a tag or a commit of the stack's source."`
	Archive    string         `json:"archive,omitempty" doc:"In the place of a ref: the code as a tar.gz, in base64."`
	Template   string         `json:"template,omitempty" doc:"The root module's folder in that code, or the template's file. Left out, it is where the stack's source has it."`
	Parameters map[string]any `json:"parameters,omitempty" doc:"By variable. Those left out have the stack's values."`
	Reason
}

// Origin is where a stack's template comes from, for those who may plan other code against it.
type Origin struct {
	Item           string `json:"item"`
	Engine         string `json:"engine"`
	ConfigProvider string `json:"config_provider"`
	Template       string `json:"template" doc:"Its folder or file in the source."`
	IsGit          bool   `json:"git" doc:"Whether the source is a repository, and so has refs to plan."`
}

// OriginOf gives that of a stack which is Plannable.
func (s *Service) OriginOf(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) (Origin, error) {
	stack, item, err := s.Plannable(ctx, db, caller, idOrName)
	if err != nil {
		return Origin{}, err
	}
	provider, err := s.Templates.Providers.Get(ctx, db, item.ConfigProvider)
	if err != nil {
		return Origin{}, err
	}
	return Origin{
		Item: stack.Item, Engine: item.Engine, ConfigProvider: provider.Name, Template: item.Template,
		IsGit: git.IsURL(provider.Source),
	}, nil
}

// PlanCode reads the code that a request names, and places a speculative plan of it. Origin is from OriginOf, which has
// shown that the caller may.
func (s *Service) PlanCode(
	ctx context.Context, by Submission, idOrName string, origin Origin, request PlanRequest,
) (*Order, error) {
	code, err := s.readCode(ctx, origin, request)
	if err != nil {
		return nil, err
	}
	if request.Template != "" {
		request.Template = path.Clean(request.Template)
	}
	// A branch may move between a request and its repeat.
	if request.Ref != "" {
		by.AsSent = []any{"plan", idOrName, request}
	}
	return s.Speculate(ctx, by, idOrName, SpeculateRequest{
		Code: code, Path: request.Template, Parameters: request.Parameters, Reason: request.Reason,
	})
}

func (s *Service) readCode(ctx context.Context, origin Origin, request PlanRequest) (*templates.Code, error) {
	if (request.Ref == "") == (request.Archive == "") {
		return nil, fault.At("ref", "give either a ref or an archive")
	}
	if request.Ref == "" {
		return s.Templates.ReadArchive(ctx, base64.NewDecoder(base64.StdEncoding, strings.NewReader(request.Archive)))
	}
	code, err := s.Templates.ReadRef(ctx, origin.ConfigProvider, request.Ref)
	if fault.CodeOf(err) == fault.Invalid {
		return nil, fault.At("ref", "%s", err)
	}
	return code, err
}
