package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cmpd/internal/api"
	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// listing is something that get lists.
type listing struct {
	plural  string
	columns []string
	// filters are the flags that narrow it.
	filters []string
	// added are the fields that it has gained since release 0.1, oldest first.
	added []string
	// kind is set for a definition, which can be applied.
	kind string
}

var listings = []listing{
	{
		plural:  "stacks",
		columns: []string{"name", "status", "item", "account", "location", "owner", "created_at", "notes"},
		filters: []string{
			"status", "item", "account", "owner", "group", "label", "behind", "drifted", "unsettled", "out-of-date",
		},
		added: []string{
			"awaited_order", "engine", "features", "inputs", "set_aside", "service", "labels", "environment",
			"environment_id", "tag", "commit", "subject", "committed_at", "monthly_cost", "currency", "unpriced",
		},
	},
	{
		plural:  "environments",
		columns: []string{"name", "status", "blueprint", "owner", "group", "created_at", "lease_expires_at"},
		filters: []string{"status", "blueprint", "owner", "group", "label"},
	},
	{
		plural: "rollouts",
		columns: []string{"id", "item", "template_version", "status", "moved", "stacks", "failures", "created_at",
			"notes"},
		filters: []string{"item", "status"},
	},
	{
		plural:  "scans",
		columns: []string{"id", "account", "status", "found", "unowned", "retired", "created_at", "notes", "error"},
		filters: []string{"account", "status"},
	},
	{plural: "shared-outputs", columns: []string{"stack", "outputs"}},
	{
		plural:  "pull-requests",
		columns: []string{"id", "repository", "number", "state", "status", "summary", "delivery_error"},
		filters: []string{"webhook", "state", "status", "stack"},
	},
	{plural: "workers", columns: []string{"id", "host", "nodes", "slots", "running", "alive", "started_at"}},
	{
		plural: "agents", columns: []string{"name", "pool", "status", "running", "slots", "version", "last_seen"},
		filters: []string{"pool"},
	},
	{
		plural:  "orders",
		columns: []string{"number", "status", "operation", "stack", "requester", "created_at", "notes", "error"},
		filters: []string{"stack", "status", "item", "requester", "attention", "awaits-me", "speculative"},
		added:   addedToOrders,
	},
	{
		plural: "cis", columns: []string{"class", "name", "object_id", "address", "retired", "notes"},
		filters: []string{"stack", "class", "query", "retired", "unowned", "owner", "group", "account-id"},
		added:   []string{"owner", "group", "unowned", "last_seen"},
	},
	{
		plural: "templates", columns: []string{"config_provider", "path", "version", "error", "warnings"},
		filters: []string{"config-provider"}, added: append([]string{"engine"}, gitNameFields...),
	},
}

var gitNameFields = []string{"tag", "commit", "subject", "committed_at"}

var definitionColumns = map[string][]string{
	"SecretStore": {"type", "address", "mount"},
	"Credential":  {"type"}, "ServiceAccount": {"cloud", "account_id", "locations"},
	"CredentialMapping": {"provider", "block"},
	"ConfigProvider":    {"source", "url"}, "Script": {"type"}, "ResourceBlock": {"class"},
	"ResourceMapping": {"class"}, "ResourcePool": {"class"}, "CIClass": {"parent"},
	"ResourceListing": {"provider", "complete", "disabled"},
	"Notifier":        {"type", "events"}, "Webhook": {"run_as", "items"}, "Blueprint": {"title"},
	"Check":       {"action", "command", "disabled"},
	"Schedule":    {"run_as", "time_zone", "disabled"},
	"CMDBSync":    {"url", "classes", "paused"},
	"CatalogItem": {"config_provider", "template", "engine", "title"},
	"User":        {"roles", "groups", "identity_provider", "disabled"}, "Group": {"roles"},
	"IdentityProvider": {"issuer", "client_id"},
}

var addedToDefinitions = map[string][]string{
	"ServiceAccount": {"artifact_bucket", "agent_pool", "scan_interval", "offer_unowned"},
	"ConfigProvider": {"source_credential", "type", "organization", "tags"},
	"CatalogItem":    {"contributors"},
	"Quota":          {"max_monthly_cost", "allow_unpriced"},
	"Webhook":        {"blueprints", "plans"},
}

var nicknames = map[string]string{
	"item": "catalog-items", "account": "service-accounts", "block": "resource-blocks", "pool": "resource-pools",
}

func plainName(name string) string {
	return strings.TrimSuffix(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)), "s")
}

// findListing takes a name as singular or plural, in any case, with or without hyphens.
func (c client) findListing(ctx context.Context, name string) (listing, error) {
	all := slices.Clone(listings)
	var kinds postgres.List[defs.KindInfo]
	if err := c.get(ctx, "/kinds", &kinds); err != nil {
		return listing{}, err
	}
	for _, kind := range kinds.Items {
		if plainName(name) == plainName(kind.Name) {
			name = kind.Plural
		}
		all = append(all, listing{
			plural: kind.Plural, columns: append([]string{"name"}, definitionColumns[kind.Name]...),
			filters: []string{"deleted"}, added: addedToDefinitions[kind.Name], kind: kind.Name,
		})
	}
	var known []string
	for _, l := range all {
		if plainName(l.plural) == plainName(name) || l.plural == nicknames[plainName(name)] {
			return l, nil
		}
		known = append(known, l.plural)
	}
	return listing{}, fmt.Errorf("there is no kind %q%s", name, fault.Suggest(name, known))
}

// views are what get shows of one thing, by the route round its name.
var views = map[string][2]string{
	"form": {"catalog-items", "form"}, "state": {"stacks", "state"}, "revisions": {"stacks", "revisions"},
	"operations": {"stacks", "operations"}, "unsettled": {"stacks", ""}, "order-state": {"orders", "state"},
	"discovery": {"config-providers", "discovery"}, "relations": {"cis", "relations"}, "history": {"cis", "history"},
	"versions": {"catalog-items", "template-versions"}, "times": {"stacks", "schedule"},
	"plan":     {"orders", "plan"},
	"findings": {"orders", ""},
	"impact":   {"orders", ""},
}

func getCommand(console Console) *cobra.Command {
	var output format
	var limit int
	filters := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "List or show items, stacks, orders, outputs, resources (CIs) and definitions",
		Long: `List everything of a kind, or show one thing as YAML. A definition's YAML can be applied again.

KIND is stacks, environments, rollouts, pull-requests, orders, cis, scans, templates, workers, agents, shared-outputs,
or a kind of definition, such as items, blueprints, accounts, credentials or scripts. These show one part of a thing:

  form ITEM                  the variables of an item or a blueprint: a table at a terminal, otherwise JSON Schema
  versions ITEM              the versions of its template, with their tags and commits
  output STACK.NAME          one output, even a sensitive one; with --raw, just its value
  revisions STACK            what each of a stack's orders has deployed
  operations STACK           what cmpd run can do to a stack
  findings ORDER             what policies and checks say of an order, by resource
  impact ORDER               what depends, in other stacks, on what an order deletes or replaces
  times STACK                when schedules will act on a stack, and have
  state STACK                the state file
  order-state ORDER          the state file as an order left it
  plan ORDER                 the engine's own plan, as JSON
  unsettled STACK            the resources that a crash left out of the state
  relations CI, history CI   what a CI is linked to, and how it has changed
  discovery CONFIG_PROVIDER  what was found in a source

cmpd get all prints every stored definition, without its secrets, in a form that cmpd apply takes.`,
		Example: `  cmpd get items
  cmpd get form web-server
  cmpd get stacks --group web
  cmpd get orders --attention
  cmpd get items --deleted
  cmpd get stack web1 -o json
  curl "$(cmpd get output web1.url --raw)"
  cmpd get cis --stack web1 --retired
  cmpd get cis --class vm_instance --query 'state=on^cpus>4' -o csv
  cmpd get block "AWS Datacenter" > block.yaml`,
		Args: arguments(1, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			g := getter{client: c, console: console, output: output, limit: limit, query: givenFlags(filters)}
			g.wantsTable = output == "" && (cmd.Flags().Changed("output") || console.printsToTerminal())
			return g.run(cmd.Context(), args[0], append(args, "")[1])
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().IntVar(&limit, "limit", 0, "list this many at most")
	filters.String("stack", "", "only the orders, CIs or pull requests of this stack")
	filters.String("class", "", "only the CIs of this class, or below it")
	filters.String("query", "", "only the CIs that an encoded query finds, such as state=on^tags.team=web")
	filters.Bool("retired", false, "the retired CIs instead of the live ones")
	filters.Bool("unowned", false, "only the CIs that a scan has found, and no stack has")
	filters.String("account-id", "", "only the CIs that scans have found in the account with this account_id")
	filters.String("status", "", "only the stacks, orders or scans with this status")
	filters.Bool("behind", false, "only the stacks whose item has another template version now")
	filters.Bool("drifted", false, "only the stacks that were changed outside cmpd")
	filters.Bool("unsettled", false, "only the stacks with unsettled resources")
	filters.Bool("out-of-date", false, "only the stacks that take an output which has changed")
	filters.Bool("set-aside", false, "the state that the order had to set aside")
	filters.String("item", "", "only the stacks or orders of this item")
	filters.String("account", "", "only the stacks or scans in this account, or the form as it holds there")
	filters.String("blueprint", "", "only the environments of this blueprint")
	filters.String("webhook", "", "only the pull requests of this webhook")
	filters.String("state", "", "only the pull requests that are open, closed or merged")
	filters.String("pool", "", "only the agents of this pool")
	filters.String("owner", "", "only the stacks that this user owns, or their CIs")
	filters.String("group", "", "only the stacks of this group, or their CIs")
	filters.StringArray("label", nil, "only the stacks with this label, as KEY=VALUE; repeatable")
	filters.String("requester", "", "only the orders that this user has placed")
	filters.Bool("attention", false, "only the failed and interrupted orders that still need attention")
	filters.Bool("awaits-me", false, "only the orders that you may approve or reject now")
	filters.Bool("speculative", false, "only the plans of code that is not published")
	filters.String("step", "", "the plan of this step, for an order with several")
	filters.Bool("deleted", false, "the deleted definitions instead, each as it last was")
	filters.Bool("raw", false, "an output's bare value, for a shell: text without quotes, a list or a map as JSON")
	filters.String("location", "", "the form as it holds in this location")
	filters.String("config-provider", "", "only the templates of this config provider")
	cmd.Flags().AddFlagSet(filters)
	return cmd
}

// givenFlags gives the values of those that are on the command line, by their names.
func givenFlags(flags *pflag.FlagSet) url.Values {
	given := url.Values{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if several, ok := flag.Value.(pflag.SliceValue); ok && flag.Changed {
			given[flag.Name] = several.GetSlice()
		} else if flag.Changed {
			given.Set(flag.Name, flag.Value.String())
		}
	})
	return given
}

type getter struct {
	client
	console Console
	output  format
	// wantsTable is set at a terminal and by -o table, for what a script gets as YAML.
	wantsTable bool
	limit      int
	// query holds the filters, by the name of their flag.
	query url.Values
}

// filters gives the query string's values. A flag that means nothing here is an error.
func (g getter) filters(what string, allowed ...string) (url.Values, error) {
	query := url.Values{}
	for _, flag := range defs.Keys(g.query) {
		if !slices.Contains(allowed, flag) {
			return nil, fmt.Errorf("--%s does not apply to %s", flag, what)
		}
		query[strings.ReplaceAll(flag, "-", "_")] = g.query[flag]
	}
	return query, nil
}

func (g getter) run(ctx context.Context, kind, name string) error {
	view, isView := views[kind]
	if name != "" && (view[0] == "cis" || plainName(kind) == "ci") {
		var err error
		if name, err = g.findCI(ctx, name); err != nil {
			return err
		}
	}
	switch {
	case (isView || kind == "output") && name == "":
		return fmt.Errorf("get %s needs a name; see cmpd get --help", kind)
	case kind == "form" && g.isOnlyABlueprint(ctx, name):
		return g.printView(ctx, kind, name, route("blueprints", name, "form"))
	case isView:
		return g.printView(ctx, kind, name, route(view[0], name, view[1]))
	case kind == "all" && name == "":
		return g.printAll(ctx)
	case kind == "output":
		return g.printOutput(ctx, name)
	}
	l, err := g.findListing(ctx, kind)
	switch {
	case err != nil:
		return err
	case name != "" && l.plural == "templates":
		g.query.Set("config-provider", name)
	case name != "" && l.plural == "ci-classes":
		return g.show(ctx, route(l.plural, cmdb.FullName(name)))
	case name != "":
		return g.show(ctx, route(l.plural, name))
	}
	return g.printList(ctx, route(l.plural), l)
}

// printAll gives YAML a document for each definition, so that the result can be split into files.
func (g getter) printAll(ctx context.Context) error {
	var all postgres.List[json.RawMessage]
	if _, err := g.filters("all definitions"); err != nil {
		return err
	} else if err := g.get(ctx, "/definitions", &all); err != nil {
		return err
	} else if g.output != "" && g.output != "yaml" {
		return g.output.print(g.console.Out, all)
	}
	for _, definition := range all.Items {
		fmt.Fprintln(g.console.Out, "---")
		if err := g.output.print(g.console.Out, definition); err != nil {
			return err
		}
	}
	return nil
}

func (g getter) show(ctx context.Context, path string, allowed ...string) error {
	query, err := g.filters("one thing", allowed...)
	if err != nil {
		return err
	}
	var one json.RawMessage
	if err := g.get(ctx, path+"?"+query.Encode(), &one); err != nil {
		return err
	}
	return g.output.print(g.console.Out, one)
}

func (g getter) printOutput(ctx context.Context, name string) error {
	dot := strings.LastIndexByte(name, '.')
	if dot < 1 {
		return errors.New("an output is named as STACK.NAME")
	}
	path, raw := route("stacks", name[:dot], "outputs", name[dot+1:]), g.query.Get("raw") == "true"
	if g.query.Del("raw"); !raw {
		return g.show(ctx, path)
	}
	if len(g.query) > 0 || g.output != "" {
		return errors.New("--raw takes no other flag")
	}
	var output api.Output
	if err := g.get(ctx, path, &output); err != nil {
		return err
	}
	if output.Value == nil {
		return fmt.Errorf("the output %s is null", name)
	}
	// A file or a pipe gets the exact bytes, as from terraform output -raw.
	text := jsonval.Text(output.Value)
	if g.console.printsToTerminal() {
		text = printable(strings.TrimSuffix(text, "\n")) + "\n"
	}
	_, err := io.WriteString(g.console.Out, text)
	return err
}

func (g getter) printList(ctx context.Context, path string, l listing) error {
	query, err := g.filters(l.plural, l.filters...)
	if err != nil {
		return err
	}
	list, needsAttention := g.list, query.Get("attention") == "true"
	if query.Del("attention"); needsAttention {
		list = g.listTroubled
	}
	items, err := list(ctx, path, query, g.limit)
	if err != nil {
		return err
	}
	return g.printItems(items, l)
}

// listTroubled lists the orders that need attention for any reason, newest first. The server takes one at a time.
func (c client) listTroubled(ctx context.Context, path string, query url.Values, limit int) ([]json.RawMessage, error) {
	all := []json.RawMessage{}
	for _, trouble := range []orders.Trouble{orders.FailedChange, orders.InterruptedChange, orders.FailedDriftCheck} {
		narrowed := maps.Clone(query)
		narrowed.Set("attention", string(trouble))
		items, err := c.list(ctx, path, narrowed, limit)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	number := func(item json.RawMessage) int64 {
		var order struct{ Number int64 }
		_ = json.Unmarshal(item, &order) // it was read as JSON
		return order.Number
	}
	slices.SortFunc(all, func(a, b json.RawMessage) int { return cmp.Compare(number(b), number(a)) })
	if limit > 0 {
		all = all[:min(limit, len(all))]
	}
	return all, nil
}

func (g getter) printItems(items []json.RawMessage, l listing) error {
	switch {
	case g.output == "yaml" && l.kind != "":
		for _, item := range items {
			fmt.Fprintln(g.console.Out, "---")
			if err := g.output.print(g.console.Out, item); err != nil {
				return err
			}
		}
		return nil
	case g.output != "":
		return g.output.print(g.console.Out, listOf(items), l.added...)
	case len(items) == 0:
		fmt.Fprintf(g.console.Err, "No %s were found.\n", l.plural)
		return nil
	}
	return printTable(g.console.Out, l.columns, items)
}
