package api

import (
	"bytes"
	"context"

	"cmpd/internal/catalog"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

// maxArchive leaves room for the headers of a source that doesn't compress.
const maxArchive = filetree.MaxBytes + 20<<20

// Upload is a stored source.
type Upload struct {
	Source string `json:"source" doc:"What a ConfigProvider names it by."`
}

// Replaced is a config provider that has been given a new source.
type Replaced struct {
	templates.ConfigProvider
	Warnings []string `json:"warnings,omitempty" doc:"The items whose newest template is gone or broken."`
}

// Discovered is the templates of a source that has been read again.
type Discovered struct {
	postgres.List[templates.Template]
	Warnings []string `json:"warnings,omitempty" doc:"The items whose newest template is gone or broken."`
}

// TemplateVersions are the last 100 of one template, the latest first.
type TemplateVersions struct {
	Items []templates.Version `json:"items" nullable:"false"`
}

type templateList = Reply[postgres.List[templates.Template]]

func (r *routes) templateRoutes() {
	handle(r, route{
		spec: "POST /uploads", summary: "Store a source, for a ConfigProvider to name", bodyType: "application/gzip",
	},
		func(ctx context.Context, caller auth.Caller, in *struct{ Payload }) (*Reply[Upload], error) {
			archive, err := in.bytes(maxArchive)
			if err != nil {
				return nil, err
			}
			digest, err := r.Templates.Upload(ctx, caller, bytes.NewReader(archive))
			return reply(Upload{digest}, err)
		})
	handle(r, route{
		spec:    "PUT /config-providers/{name}/archive",
		summary: "Upload a config provider's source", bodyType: "application/gzip",
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Waiting
			Payload
		},
		) (*Reply[Replaced], error) {
			archive, err := in.bytes(maxArchive)
			if err != nil {
				return nil, err
			}
			provider, err := r.Templates.Replace(ctx, caller, in.Name, bytes.NewReader(archive))
			if err != nil {
				return nil, withoutIndex(err)
			}
			discovery, err := r.Templates.LastDiscovery(ctx, caller, in.Name)
			return reply(Replaced{*provider, discovery.Warnings}, err)
		})
	handle(r, route{
		spec: "POST /config-providers/{name}/discover", summary: "Read a source again, and list its templates",
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Waiting
			Paging
		},
		) (*Reply[Discovered], error) {
			// The reply always waits for the discovery, which is never less than wait asks for.
			if _, err := in.duration(); err != nil {
				return nil, err
			}
			if err := r.Templates.Discover(ctx, caller, in.Name); err != nil {
				return nil, withoutIndex(err)
			}
			list, err := r.Templates.List(ctx, caller, in.Name, in.page())
			if err != nil {
				return nil, err
			}
			discovery, err := r.Templates.LastDiscovery(ctx, caller, in.Name)
			return reply(Discovered{list, discovery.Warnings}, err)
		})
	handle(r, route{
		spec: "GET /config-providers/{name}/discovery", summary: "Say how the reading of a source last went",
	},
		func(ctx context.Context, caller auth.Caller, in *Named) (*Reply[templates.Discovery], error) {
			return reply(r.Templates.LastDiscovery(ctx, caller, in.Name))
		})
	handle(r, route{spec: "GET /templates", summary: "List the newest version of each template"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Paging
			ConfigProvider string `query:"config_provider"`
		},
		) (*templateList, error) {
			return reply(r.Templates.List(ctx, caller, in.ConfigProvider, in.page()))
		})
	handle(r,
		route{spec: "GET /catalog-items/{name}/template-versions", summary: "List the versions of an item's template"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[TemplateVersions], error) {
			versions, err := r.Catalog.Versions(ctx, r.DB, caller, in.Name)
			return reply(TemplateVersions{Items: versions}, err)
		})
	handle(r,
		route{spec: "GET /catalog-items/{name}/template-diff", summary: "Compare two versions of an item's template"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			From string `query:"from" doc:"A tag, a commit or a version. Left out, the item's own."`
			To   string `query:"to" doc:"The same."`
		},
		) (*Reply[catalog.VersionDiff], error) {
			return reply(r.Catalog.DiffVersions(ctx, r.DB, caller, in.Name, in.From, in.To))
		})
	handle(r, route{spec: "GET /catalog-items/{name}/form", summary: "Read an item's order form, as JSON Schema"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Account  string `query:"account" doc:"Gives the form as it holds in this account."`
			Location string `query:"location"`
			Chosen
			TemplateVersion string `query:"template_version" doc:"Left out, the item's own."`
		},
		) (*Reply[any], error) {
			values, err := in.values()
			if err != nil {
				return nil, err
			}
			return reply[any](r.Catalog.Form(ctx, r.DB, catalog.FormRequest{
				Item: in.Name, Account: in.Account, Location: in.Location, Values: values, Caller: caller,
				TemplateVersion: in.TemplateVersion,
			}))
		})
	handle(r, route{
		spec: "GET /stacks/{stack}/form", summary: "Read the form of an update, with the stack's values as x-value",
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Chosen
			TemplateVersion string `query:"template_version" doc:"A version, or latest. Left out, the stack's own."`
			Item            string `query:"item" doc:"Gives the form of a move to this item."`
		},
		) (*Reply[any], error) {
			values, err := in.values()
			if err != nil {
				return nil, err
			}
			return reply[any](r.Orders.UpdateForm(ctx, caller, in.Stack, catalog.Change{
				Parameters: values, TemplateVersion: in.TemplateVersion, Item: in.Item,
			}))
		})
}

// Chosen is what a form has been given so far.
type Chosen struct {
	Parameters string `query:"parameters" doc:"A JSON object of the values chosen so far, which narrow the pools that depend on them."`
}

func (c Chosen) values() (values map[string]any, err error) {
	if c.Parameters != "" && jsonval.Unmarshal([]byte(c.Parameters), &values) != nil {
		return nil, fault.At("parameters", "this must be a JSON object")
	}
	return values, nil
}
