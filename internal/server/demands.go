package server

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/api"
	"cmpd/internal/catalog"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// demands gives what Terraform's items and live stacks need of this machine. It leaves out those of other nodes,
// and of agents.
func (s *Server) demands(ctx context.Context, key *seal.Key, machine *machine) ([]terraform.Demand, error) {
	services, err := s.wire(s.pool, key, s.settings.engines(machine), machine.dir.Scratch())
	if err != nil {
		return nil, err
	}
	items, err := services.Catalog.Items.List(ctx, s.pool)
	if err != nil {
		return nil, fmt.Errorf("listing the items: %w", err)
	}
	pooled, err := pooledAccounts(ctx, services.Services)
	if err != nil {
		return nil, err
	}
	var demands []terraform.Demand
	nodes, elsewhere := append([]string{"", "local"}, s.settings.Nodes...), map[string]bool{}
	for _, item := range items {
		if !isTerraform(item.Engine) {
			continue
		}
		source, err := services.Templates.Providers.Get(ctx, s.pool, item.ConfigProvider)
		if err != nil {
			return nil, fmt.Errorf("reading the source of the item %s: %w", item.Name, err)
		}
		if !slices.Contains(nodes, source.URL) {
			elsewhere[item.Name] = true
			continue
		}
		if isOnlyForAgents(ctx, services.Services, item, pooled) {
			continue
		}
		demand, err := demandOfItem(ctx, services.Services, item)
		if err == nil {
			demands = append(demands, demand)
		} else if code := fault.CodeOf(err); code != fault.NotFound && code != fault.Invalid {
			return nil, fmt.Errorf("reading the template of the item %s: %w", item.Name, err)
		}
	}
	ofStacks, err := s.demandsOfStacks(ctx, elsewhere, pooled)
	return append(demands, ofStacks...), err
}

// pooledAccounts names those whose orders go to agents.
func pooledAccounts(ctx context.Context, services api.Services) (names []string, err error) {
	accounts, err := services.Creds.Accounts.List(ctx, services.DB)
	for _, account := range accounts {
		if account.AgentPool != "" {
			names = append(names, account.Name)
		}
	}
	return names, fault.Wrap(err, "listing the accounts")
}

// isOnlyForAgents reports whether an item can be ordered, and only in those accounts.
func isOnlyForAgents(ctx context.Context, services api.Services, item *catalog.Item, pooled []string) bool {
	form, err := services.Catalog.Form(ctx, services.DB, catalog.FormRequest{Caller: auth.Server, Item: item.Name})
	return err == nil && len(form.Accounts) > 0 &&
		!slices.ContainsFunc(form.Accounts,
			func(choice catalog.Choice) bool { return !slices.Contains(pooled, choice.Name) })
}

func isTerraform(engine string) bool { return slices.Contains(terraform.Driver{}.Engines(), engine) }

func demandOfItem(ctx context.Context, services api.Services, item *catalog.Item) (terraform.Demand, error) {
	found, _, err := services.Templates.Usable(ctx, services.DB,
		item.ConfigProvider, item.Template, item.TemplateVersion, item.Engine)
	if err != nil {
		return terraform.Demand{}, err
	}
	template, err := services.Templates.Read(ctx, services.DB, found.Version, item.Engine)
	if err != nil {
		return terraform.Demand{}, err
	}
	return terraform.DemandOfItem("the item "+item.Name, item.Settings(), template.Schema), nil
}

// demandsOfStacks leaves out the stacks of the items that run elsewhere, and those in the pooled accounts.
func (s *Server) demandsOfStacks(
	ctx context.Context, elsewhere map[string]bool, pooled []string,
) ([]terraform.Demand, error) {
	deployments, err := stacks.Deployments(ctx, s.pool, pooled)
	if err != nil {
		return nil, fmt.Errorf("listing what the stacks have run with: %w", err)
	}
	var demands []terraform.Demand
	for _, d := range deployments {
		if elsewhere[d.Item] || !isTerraform(d.Engine) {
			continue
		}
		who := "the stack " + d.Stack
		if d.Stacks > 1 {
			who += fmt.Sprintf(" and %d like it", d.Stacks-1)
		}
		last := driver.Deployment{Engine: d.Engine, EngineVersion: d.EngineVersion, LockFile: d.LockFile}
		demand, err := terraform.DemandOfStack(who, last)
		if err != nil {
			return nil, err
		}
		demands = append(demands, demand)
	}
	return demands, nil
}
