package cli

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// A source gives what a word could be, from the server. args are the command's arguments so far.
type source func(ctx context.Context, c client, args []string, begun string) []string

var (
	// argumentSources are by the word that stands for an argument in a command's Use.
	argumentSources = map[string]source{
		"ITEM": named("catalog-items"), "STACK": named("stacks"), "ORDER": named("orders"),
		"CONFIG_PROVIDER": named("config-providers"), "POOL": named("agent-pools"),
		"USER": named("users"), "TO_USER": named("users"), "KIND": kindNames, "OPERATION": operationNames,
	}
	// nameSources say what NAME is, by the command below cmpd.
	nameSources = map[string]source{
		"get": namesOfKind, "delete": namesOfKind,
		"script": named("scripts"), "policy": named("policies"),
		"sync": named("cmdb-syncs"), "notifier": named("notifiers"), "credential": named("credentials"),
	}
	flagSources = map[string]source{
		"stack": named("stacks"), "item": named("catalog-items"), "account": named("service-accounts"),
		"config-provider": named("config-providers"),
		"credential":      named("credentials"), "group": named("groups"), "owner": named("users"),
		"on-behalf-of": named("users"), "requester": named("users"),
		"class": named("ci-classes"), "from-preview": named("orders"),
	}
)

// addCompletion lets a shell complete the arguments and flags of a command and of those below it.
func addCompletion(console Console, cmd *cobra.Command) {
	for _, below := range cmd.Commands() {
		addCompletion(console, below)
	}
	if cmd.HasSubCommands() {
		return
	}
	usage, _, _ := strings.Cut(cmd.Use, " -")
	words := strings.Fields(strings.NewReplacer("[", "", "]", "", "...", "").Replace(usage))[1:]
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		var word string
		if len(args) < len(words) {
			word = words[len(args)]
		} else if strings.HasSuffix(usage, "...") {
			word = words[len(words)-1]
		}
		from := argumentSources[word]
		if word == "NAME" {
			from = nameSources[strings.Fields(cmd.CommandPath())[1]]
		} else if strings.Contains(word, "DIR") || strings.Contains(word, "FILE") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return from.completion(console)(cmd, args, begun)
	}
	// Registering fails for a flag that the command lacks.
	for flag, from := range flagSources {
		if strings.Contains(cmd.Use, "--"+flag+" NAME") {
			from = nil // it names a new one
		}
		_ = cmd.RegisterFlagCompletionFunc(flag, from.completion(console))
	}
	if flag := cmd.Flags().Lookup("output"); flag != nil && flag.Value.Type() == new(format).Type() {
		_ = cmd.RegisterFlagCompletionFunc("output",
			cobra.FixedCompletions([]string{"json", "yaml", "csv", "table"}, cobra.ShellCompDirectiveNoFileComp))
	}
}

// shellSafe matches what means nothing to a shell, whose scripts may expand what they are offered.
// After a tab comes a description.
var shellSafe = regexp.MustCompile(`^[\pL\pN _.@:/+\t-]+$`)

// completion offers nothing, and says nothing, where the server refuses or is slow: somebody is typing.
func (from source) completion(console Console) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		c, err := connect(console)
		if err != nil || from == nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		return slices.DeleteFunc(from(ctx, c, args, begun), func(word string) bool {
			return !strings.HasPrefix(word, begun) || !shellSafe.MatchString(word)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// named gives the names in a list: of stacks the live ones, and of orders the numbers of the newest.
func named(plural string) source {
	return func(ctx context.Context, c client, _ []string, begun string) (names []string) {
		query, limit := url.Values{}, 1000
		switch plural {
		case "stacks":
			query = url.Values{"live": {"true"}, "search": {begun}}
		case "orders":
			limit = 50
		}
		items, _ := c.list(ctx, route(plural), query, limit)
		for _, item := range items {
			var one struct {
				Name, Operation, Stack, Status string
				Number                         json.Number
			}
			if jsonval.Unmarshal(item, &one) == nil && plural == "orders" {
				one.Name = one.Number.String() + "\t" + one.Operation + " " + one.Stack + ": " + one.Status
			}
			names = append(names, one.Name)
		}
		return names
	}
}

func kindNames(ctx context.Context, c client, _ []string, _ string) (names []string) {
	var kinds postgres.List[defs.KindInfo]
	_ = c.get(ctx, "/kinds", &kinds)
	for _, kind := range kinds.Items {
		names = append(names, kind.Plural)
	}
	for _, l := range listings {
		names = append(names, l.plural)
	}
	for nickname := range nicknames {
		names = append(names, nickname+"s")
	}
	return append(names, defs.Keys(views)...)
}

func namesOfKind(ctx context.Context, c client, args []string, begun string) []string {
	plural := views[args[0]][0]
	if plural == "" {
		l, err := c.findListing(ctx, args[0])
		if err != nil {
			return nil
		}
		plural = l.plural
	}
	if plural == "templates" {
		plural = "config-providers"
	}
	return named(plural)(ctx, c, args, begun)
}

func operationNames(ctx context.Context, c client, args []string, _ string) (names []string) {
	var offered postgres.List[struct{ Name string }]
	_ = c.get(ctx, route("stacks", args[0], "operations"), &offered)
	for _, operation := range offered.Items {
		names = append(names, operation.Name)
	}
	return names
}
