// Package catalog holds the items that can be ordered, makes their forms, and checks what is ordered.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
	"cmpd/internal/users"
)

// Item is a template that can be ordered.
type Item struct {
	defs.Header
	Title            string            `json:"title,omitempty"`
	Category         string            `json:"category,omitempty" doc:"Its shelf in the portal's catalog."`
	Icon             string            `json:"icon,omitempty" enum:"box,bucket,cloud,code,database,key,network,server,shield,terminal,users" doc:"Left out, it is guessed from the name."`
	ConfigProvider   string            `json:"config_provider"`
	Template         string            `json:"template" doc:"The root module's folder in the source, with . for its top; or a template's file."`
	TemplateVersion  string            `json:"template_version,omitempty" doc:"Pins a version, by a tag, a commit or the start of its digest. Left out, the item follows the newest."`
	Engine           string            `json:"engine,omitempty" enum:"terraform,tofu,cloudformation" doc:"Left out, it follows from the template."`
	EngineVersion    string            `json:"engine_version,omitempty" doc:"A constraint, such as ~> 1.5."`
	ProviderVersions map[string]string `json:"provider_versions,omitempty" doc:"Constraints, by a provider's type or source address."`
	Workspace        string            `json:"workspace,omitempty" doc:"What terraform.workspace is."`
	DriftInterval    defs.Duration     `json:"drift_interval,omitempty" doc:"How often each stack is checked for drift, such as 24h. Left out, only on demand."`
	Timeout          defs.Duration     `json:"timeout,omitempty" doc:"How long an order may run. Left out, the worker's --order-timeout."`
	Accounts         []string          `json:"accounts,omitempty" doc:"Where it may be ordered. Left out, anywhere."`
	Groups           []string          `json:"groups,omitempty" doc:"Who may see and order it. Left out, all."`
	Restricted       bool              `json:"restricted,omitempty" doc:"Without groups, only operators may order it, and no requester sees it."`
	Contributors     []string          `json:"contributors,omitempty" doc:"Groups that may plan unpublished code against each of its stacks, as designers may. That code runs with the stack's secrets, state and credential."`
	Lease            Lease             `json:"lease,omitzero" doc:"How long its stacks live. A time alone is the default."`
	Expose           *[]string         `json:"expose,omitempty" doc:"The only variables that the form asks for. Left out, it asks for all."`
	Fields           map[string]Field  `json:"fields,omitempty" doc:"By variable."`
}

var icons = strings.Fields("box bucket cloud code database key network server shield terminal users")

// Settings gives what the item says about its engine.
func (item *Item) Settings() driver.Settings {
	return driver.Settings{
		Engine: item.Engine, EngineVersion: item.EngineVersion, Workspace: item.Workspace,
		ProviderVersions: item.ProviderVersions,
	}
}

// Service keeps the catalog.
type Service struct {
	Items defs.Table[*Item]
	Pools defs.Table[*Pool]

	users     *users.Service
	templates *templates.Service
	creds     *creds.Service
	cmdb      *cmdb.Service
	drivers   driver.Set
	// runsOrders is false on a server that leaves them to workers, and so can't tell which engines are at hand.
	runsOrders bool
}

// New registers the kinds CatalogItem and ResourcePool.
func New(
	store *defs.Store, people *users.Service, sources *templates.Service, credentials *creds.Service, cis *cmdb.Service,
	drivers driver.Set, runsOrders bool,
) *Service {
	s := &Service{
		users: people, templates: sources, creds: credentials, cmdb: cis, drivers: drivers, runsOrders: runsOrders,
	}
	s.Items = defs.Register(store, defs.Kind[*Item]{
		Name: "CatalogItem", Plural: "catalog-items", Write: auth.Design,
		Prepare: prepareItem, Check: s.checkItem, Mask: s.maskItem,
		Show: s.showItem, Complete: s.completeItem,
	})
	sources.ItemsInTrouble = s.itemsInTrouble
	s.Pools = defs.Register(store, defs.Kind[*Pool]{
		Name: "ResourcePool", Plural: "resource-pools", Write: auth.Design, Prepare: preparePool, Check: s.checkPool,
	})
	return s
}

func prepareItem(c *defs.Checker, item, previous *Item) {
	if item.Template != "" {
		item.Template = path.Clean(item.Template)
	}
	keepFieldSecrets(c, item, previous)
}

// completeItem gives an item that names no engine that of its template.
// If there is no such template, checkItem says so.
func (s *Service) completeItem(ctx context.Context, db postgres.DB, item *Item) error {
	if item.Engine != "" {
		return nil
	}
	found, err := s.templates.Find(ctx, db, item.ConfigProvider, item.Template, item.TemplateVersion)
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	item.Engine = cmp.Or(found.Engine, s.drivers.Engines()[0])
	return nil
}

func (s *Service) checkItem(ctx context.Context, c *defs.Checker, item *Item) error {
	c.Require("template", item.Template)
	s.users.UseGroups(ctx, c, "groups", item.Groups)
	s.users.UseGroups(ctx, c, "contributors", item.Contributors)
	item.Lease.Check(c)
	if item.Icon != "" {
		c.OneOf("icon", item.Icon, icons...)
	}
	c.OneOf("engine", item.Engine, s.drivers.Engines()...)
	engine, unknownEngine := s.drivers.For(item.Engine)
	if unknownEngine == nil {
		engine.CheckSettings(&c.Problems, item.Settings())
		if item.DriftInterval != "" && !driver.Supports(engine, driver.CheckDrift) {
			c.Add("drift_interval", "%s", driver.CheckDrift.Refusal(item.Engine))
		}
	}
	for i, account := range item.Accounts {
		s.creds.Accounts.Use(ctx, c, fmt.Sprintf("accounts[%d]", i), account)
	}
	if _, ok := s.templates.Providers.Use(ctx, c, "config_provider", item.ConfigProvider); !ok || unknownEngine != nil {
		return nil
	}
	template, err := s.templateToStore(ctx, c.DB, item)
	if err != nil {
		location := "template"
		if item.TemplateVersion != "" && fault.CodeOf(err) == fault.NotFound {
			location = "template_version"
		}
		c.Fail(location, err)
		return nil
	}
	for _, name := range defs.Keys(item.ProviderVersions) {
		at := "provider_versions." + name
		c.Require(at, item.ProviderVersions[name])
		if !template.UsesProvider(name) && !template.Downloads {
			c.Add(at, "the template uses no provider %q%s", name, fault.Suggest(name, defs.Keys(template.Providers)))
		}
	}
	return s.checkFields(ctx, c, item, template)
}

// templateToStore takes no earlier version for a broken one: whoever stores an item is there to be told.
func (s *Service) templateToStore(ctx context.Context, db postgres.DB, item *Item) (*driver.Template, error) {
	found, err := s.templates.Find(ctx, db, item.ConfigProvider, item.Template, item.TemplateVersion)
	if err != nil {
		return nil, err
	}
	return s.templates.ReadFound(ctx, db, found, item.Engine)
}
