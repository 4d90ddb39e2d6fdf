package definitions

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/cmdbsync"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/notify"
	"cmpd/internal/platform/fault"
	"cmpd/internal/policy"
	"cmpd/internal/policy/rego"
	"cmpd/internal/processors"
	"cmpd/internal/templates"
	"cmpd/internal/users"
	"cmpd/web/ui"
)

const (
	clouds     = "Clouds"
	offers     = "Catalog"
	operations = "Operations and the CMDB"
	rules      = "People and rules"
)

var topics = []string{clouds, offers, operations, rules}

// words is what the pages say of a kind.
type words struct {
	of, topic, icon, one, many, line string
}

var allWords = []words{
	{"Credential", clouds, "key", "credential", "credentials", "The keys that sign in to a cloud or a git server."},
	{
		"ServiceAccount", clouds, "cloud", "service account", "service accounts",
		"A cloud account, with its credential and locations.",
	},
	{
		"CredentialMapping", clouds, "network", "credential mapping", "credential mappings",
		"Which field of a credential feeds which provider argument.",
	},
	{"AgentPool", clouds, "server", "agent pool", "agent pools", "The agents that run engines in one network."},
	{"SecretStore", clouds, "lock", "secret store", "secret stores", "A Vault that credentials are read from."},
	{
		"ConfigProvider", offers, "box", "config provider", "config providers",
		"A source of templates: git, or an upload.",
	},
	{
		"CatalogItem", offers, "catalog", "catalog item", "catalog items",
		"A template that can be ordered, and its form.",
	},
	{"Blueprint", offers, "graph", "blueprint", "blueprints", "Items that are ordered as one environment."},
	{
		"ResourcePool", offers, "bucket", "resource pool", "resource pools",
		"The choices for a variable, taken from the CMDB.",
	},
	{
		"ResourceBlock", operations, "blocks", "resource block", "resource blocks",
		"The operations of a resource, step by step.",
	},
	{"Script", operations, "code", "script", "scripts", "Response processors, includes and cloud scripts."},
	{"CloudAPI", operations, "terminal", "cloud API", "cloud APIs", "The REST methods that a step can call."},
	{
		"ResourceMapping", operations, "graph", "resource mapping", "resource mappings",
		"How a resource of a template becomes a CI.",
	},
	{
		"ResourceListing", operations, "search", "resource listing", "resource listings",
		"A type of resource that scans ask its provider for.",
	},
	{"CIClass", operations, "database", "CI class", "CI classes", "The kinds of CI, and their attributes."},
	{"CMDBSync", operations, "out", "CMDB sync", "CMDB syncs", "Which CIs are sent to a ServiceNow instance."},
	{"Policy", rules, "shield", "policy", "policies", "What is denied, set, warned of, or held for approval."},
	{"Check", rules, "check", "check", "checks", "A program that judges each plan, such as Checkov."},
	{"Schedule", rules, "clock", "schedule", "schedules", "Operations that are ordered at set times."},
	{"Quota", rules, "flag", "quota", "quotas", "How much a group or a user may hold."},
	{"PriceList", rules, "coins", "price list", "price lists", "What CIs cost, for previews, budgets and reports."},
	{"User", rules, "user", "user", "users", "A person or a CI job, with roles and groups."},
	{"Group", rules, "users", "group", "groups", "Those who share stacks, quotas and approvals."},
	{"IdentityProvider", rules, "out", "identity provider", "identity providers", "Signing in through OpenID Connect."},
	{"Webhook", rules, "play", "webhook", "webhooks", "What CI may order, with a signed request."},
	{"Notifier", rules, "bell", "notifier", "notifiers", "Who is told of what, by mail, chat or webhook."},
}

type kind struct {
	defs.KindInfo
	words
}

func (k kind) ref(name string) defs.Ref { return defs.Ref{Kind: k.Name, Name: name} }

func (k kind) listURL() string { return ui.Path("definitions", k.Plural) }

// designer is the path of the kind's designer; empty if it has none.
func (k kind) designer() string {
	return map[string]string{"ResourceBlock": "/designer/blocks", "Script": "/designer/scripts"}[k.Name]
}

func (k kind) newURL() string { return cmp.Or(k.designer(), ui.Path("new", k.Plural)) }

// page gives the frame of a page below the kind's list.
func (k kind) page(title string, assets ...string) ui.Page {
	page := ui.Page{
		Title: title, Section: "/definitions", Assets: append([]string{"definitions.css", "page.js"}, assets...),
		Crumbs: []ui.Tab{{Text: "Definitions", URL: "/definitions"}, {Text: ui.Sentence(k.many), URL: k.listURL()}},
	}
	if k.designer() != "" {
		page.Section = k.listURL()
	}
	return page
}

// kinds gives the store's kinds, in the order of allWords.
func (p pages) kinds() (kinds []kind) {
	infos := p.Defs.Kinds()
	for _, w := range allWords {
		if i := slices.IndexFunc(infos, func(info defs.KindInfo) bool { return info.Name == w.of }); i >= 0 {
			kinds = append(kinds, kind{infos[i], w})
		}
	}
	return kinds
}

// kind gives the one that a route names.
func (p pages) kind(plural string) (kind, error) {
	var plurals []string
	for _, k := range p.kinds() {
		plurals = append(plurals, k.Plural)
		if k.Plural == plural {
			return k, nil
		}
	}
	return kind{}, fault.New(fault.NotFound, "there is no kind of definition %q%s",
		plural, fault.Suggest(plural, plurals))
}

// field is one line of the reference beside the editor.
type field struct{ name, shape, doc string }

// fields lists the kind's own fields, in the words of the OpenAPI document.
func (k kind) fields() (fields []field) {
	for _, f := range reflect.VisibleFields(k.Type) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !slices.Contains([]string{"", "-", "kind", "name"}, name) {
			choices := strings.ReplaceAll(strings.Trim(f.Tag.Get("enum"), ","), ",", ", ")
			if choices != "" {
				choices += ". "
			}
			fields = append(fields, field{name, shape(f.Type), choices + f.Tag.Get("doc")})
		}
	}
	return fields
}

func shape(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	secrets := []reflect.Type{
		reflect.TypeFor[defs.Secret](), reflect.TypeFor[users.SignInSecret](), reflect.TypeFor[creds.Field](),
	}
	if slices.Contains(secrets, t) {
		return "secret"
	} else if t == reflect.TypeFor[rego.Files]() {
		return "text or map"
	}
	return map[reflect.Kind]string{
		reflect.String: "text", reflect.Bool: "true or false", reflect.Int: "number", reflect.Slice: "list",
		reflect.Map: "map", reflect.Struct: "object",
	}[t.Kind()]
}

// summary tells a definition from the others of its list.
func summary(def defs.Definition) string {
	var parts []string
	switch d := def.(type) {
	case *creds.Credential:
		parts = []string{d.Type}
	case *creds.Account:
		parts = []string{d.Cloud, d.AccountID, strings.Join(d.Locations, ", ")}
	case *creds.Mapping:
		parts = []string{d.Block}
	case *creds.Store:
		parts = []string{d.Address}
	case *templates.ConfigProvider:
		parts = []string{sourceOf(d)}
	case *catalog.Item:
		parts = []string{d.Title, d.ConfigProvider, d.Template}
	case *catalog.Pool:
		parts = []string{d.Class}
	case *blocks.Block:
		parts = []string{d.Class}
	case *processors.Script:
		parts = []string{ui.Sentence(string(d.Type))}
	case *processors.Mapping:
		parts = []string{d.Class}
	case *cmdb.Class:
		parts = []string{d.Parent}
	case *policy.Policy:
		parts = []string{cmp.Or(ui.Sentence(string(d.Action)), "Rego"), d.Message}
	case *policy.Check:
		parts = []string{ui.Sentence(string(d.Action)), strings.Join(d.Command, " ")}
	case *policy.Quota:
		parts = []string{"For " + cmp.Or(d.Group, d.User)}
	case *costs.PriceList:
		parts = []string{ui.Count(len(d.Prices), "price", "prices") + " in " + d.Currency}
	case *users.User:
		parts = []string{strings.Join(d.Roles, ", "), d.Email}
	case *users.Group:
		parts = []string{strings.Join(d.Roles, ", ")}
	case *cmdbsync.Sync:
		parts = []string{d.URL}
	case *notify.Notifier:
		parts = []string{d.Type}
	}
	return strings.Join(slices.DeleteFunc(append(parts, def.Head().Description),
		func(part string) bool { return part == "" }), " · ")
}

func sourceOf(provider *templates.ConfigProvider) string {
	switch {
	case provider.Source == "":
		return "No source yet"
	case strings.HasPrefix(provider.Source, templates.DigestPrefix):
		return "Uploaded"
	case provider.Ref != "":
		return provider.Source + " at " + provider.Ref
	}
	return provider.Source
}
