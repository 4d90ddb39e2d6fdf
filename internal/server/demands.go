package server

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/api"
	"cmpd/internal/catalog"
	"cmpd/internal/doctor"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// demands gives what the items and live stacks need, but for those that run on another node.
func (s *Server) demands(ctx context.Context, key *seal.Key, runner *engine.Runner) (demands []doctor.Demand, err error) {
	services, err := s.wire(s.pool, key, s.settings.engines(runner).Drivers, runner.Scratch())
	if err != nil {
		return nil, err
	}
	items, err := services.Catalog.Items.List(ctx, s.pool)
	if err != nil {
		return nil, err
	}
	elsewhere := map[string]bool{}
	isTerraform := func(name string) bool { return slices.Contains(terraform.Driver{}.Engines(), name) }
	for _, item := range items {
		if !isTerraform(item.Engine) {
			continue
		}
		source, err := services.Templates.Providers.Get(ctx, s.pool, item.ConfigProvider)
		if err != nil {
			return nil, err
		}
		if elsewhere[item.Name] = !slices.Contains(append([]string{"", "local"}, s.settings.Nodes...), source.URL); elsewhere[item.Name] {
			continue
		}
		if demand, err := demandOf(ctx, services.Services, item); err == nil {
			demands = append(demands, demand)
		} else if code := fault.CodeOf(err); code != fault.NotFound && code != fault.Invalid {
			return nil, err
		}
	}
	deployments, err := stacks.Deployments(ctx, s.pool)
	for _, d := range deployments {
		demand := doctor.Demand{Who: "the stack " + d.Stack, Engine: engine.Need{Name: d.Engine, Last: d.EngineVersion}}
		if d.Stacks > 1 {
			demand.Who += fmt.Sprintf(" and %d like it", d.Stacks-1)
		}
		if demand.Providers, err = engine.ParseLockFile(d.LockFile); err != nil {
			return nil, err
		}
		if !elsewhere[d.Item] && isTerraform(d.Engine) {
			demands = append(demands, demand)
		}
	}
	return demands, err
}

func demandOf(ctx context.Context, services api.Services, item *catalog.Item) (demand doctor.Demand, err error) {
	found, err := services.Templates.Find(ctx, services.DB, item.ConfigProvider, item.Template, item.TemplateVersion)
	if err != nil {
		return demand, err
	}
	template, err := services.Templates.Read(ctx, services.DB, found.Version, item.Engine)
	if err != nil {
		return demand, err
	}
	demand.Who = "the item " + item.Name
	demand.Engine = terraform.NeedOf(item.Settings(), template.Schema, "")
	for _, source := range slices.Sorted(maps.Values(template.Providers)) {
		demand.Providers = append(demand.Providers, engine.Provider{Address: source})
	}
	return demand, nil
}
