package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// migration brings the root modules of a repository into cmpd. It first works out all that it will do, from the
// checkout, the old backends and the server, and changes nothing until then.
type migration struct {
	client
	console Console
	output  format
	options terraform.CheckoutOptions
	source  migrationSource
	// request has what all imports have in common.
	request          orders.CreateRequest
	prefix           string
	parallel         int
	dryRun, reimport bool

	account  creds.Account
	mappings []*creds.Mapping
	items    []*catalog.Item
	// stacks are all that the server has, the ended ones too, newest first.
	stacks []*stacks.Stack
}

func migrateCommand(console Console) *cobra.Command {
	m := migration{console: console}
	var labels, providers []string
	cmd := &cobra.Command{
		Use:   "migrate DIR --account ACCOUNT",
		Short: "Bring in each root module of a Terraform repository, with its state",
		Long: `Find each root module and workspace below a folder, read its state with your own engine and credentials,
and make an item and a stack of it. Those whose outputs others read come first.

It applies nothing, and writes nothing into the folder or the old backend. It goes on past a failure, and can be run
again. The exit code is 1 if anything has failed, and 2 if an import awaits approval.

In --backend-config and --var-file, {folder} is a root module's path below DIR, and {name} the last part of that.
--var-file also takes {workspace}.`,
		Example: `  cmpd migrate . --account prod --dry-run
  cmpd migrate . --account prod --source origin --credential team-git
  cmpd migrate stacks --account dev --only 'dev/*' --backend-config bucket=states \
    --backend-config 'key={folder}.tfstate'`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			m.client, m.options.Dir, m.options.Env = c, args[0], console.Environ
			if m.request.Labels, err = stacks.ParseLabels("--label", labels); err != nil {
				return err
			} else if m.request.Providers, err = parseProviders(providers); err != nil {
				return err
			}
			return m.run(cmd.Context())
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&m.request.Account, "account", "", "the service account in which the stacks run from then on")
	flags.StringVar(&m.request.Location, "location", "", "the location of a module whose provider names none")
	flags.StringArrayVar(&providers, "provider", nil,
		"the place of a further provider or alias, for the modules that have it, as NAME=ACCOUNT/LOCATION; repeatable")
	flags.StringVar(&m.request.Group, "group", "", "the group that the stacks belong to, and that alone sees the items")
	flags.StringArrayVar(&labels, "label", nil, "a label for each stack, as KEY=VALUE; repeatable")
	flags.StringVar(&m.prefix, "prefix", "", "what the name of each new item and stack starts with")
	flags.StringArrayVar(&m.options.Only, "only", nil, "only the root modules in this folder or pattern; repeatable")
	flags.StringArrayVar(&m.options.Exclude, "exclude", nil, "not those in this folder or pattern; repeatable")
	flags.StringArrayVar(&m.options.Workspaces, "workspace", nil, "only this workspace; repeatable")
	flags.StringArrayVar(&m.options.BackendConfig, "backend-config", nil,
		"as for init: a file or KEY=VALUE; repeatable")
	flags.StringArrayVar(&m.options.VarFiles, "var-file", nil,
		"values for each root module that has the file; repeatable")
	flags.StringVar(&m.options.Engine, "engine", "", "terraform or tofu; by default it follows from the files")
	flags.StringVar(&m.source.url, "source", "",
		"a git URL, or a remote such as origin, that the items follow; by default the folder is uploaded")
	flags.StringVar(&m.source.ref, "ref", "", "with --source, the branch; by default the one that is checked out")
	flags.StringVar(&m.source.credential, "credential", "", "the Credential for git and private modules")
	flags.StringVar(&m.source.name, "name", "", "the config provider's name; by default the repository's")
	flags.BoolVar(&m.reimport, "reimport", false,
		"import a stack anew if its old state has moved on, or it would change or lacks a link, unless cmpd changed it")
	flags.IntVar(&m.parallel, "parallel", 4, "how many at a time")
	flags.BoolVar(&m.dryRun, "dry-run", false, "only read, and show what it would do")
	addCommentFlag(cmd, &m.request.Reason)
	m.output.addFlag(cmd)
	return cmd
}

func (m *migration) run(ctx context.Context) error {
	if err := m.checkFlags(); err != nil {
		return err
	} else if err := m.readServer(ctx); err != nil {
		return err
	}
	checkout, err := m.source.open(ctx, m.client, m.options)
	if err != nil {
		return err
	}
	m.sayWhatWasFound(checkout)
	states, err := checkout.States(ctx, m.parallel)
	if err != nil {
		return err
	}
	arrivals, err := m.plan(ctx, states)
	if err != nil {
		return err
	}
	if !m.dryRun {
		if err := m.publish(ctx, arrivals); err != nil {
			return err
		}
		m.importAll(ctx, arrivals)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%w; the imports that were placed go on, and the same command takes up the rest",
			errInterrupted)
	}
	return m.report(arrivals)
}

func (m *migration) checkFlags() error {
	switch engine := m.options.Engine; {
	case m.parallel < 1:
		return errors.New("--parallel must be 1 or more")
	case engine != "" && engine != "terraform" && engine != "tofu":
		return errors.New("--engine is terraform or tofu")
	case m.source.ref != "" && m.source.url == "":
		return errors.New("--ref is for --source")
	case len(m.prefix) > 30 || notInName.MatchString(m.prefix):
		return errors.New("--prefix has up to 30 letters, digits, dots, underscores and hyphens")
	}
	return nil
}

func (m *migration) readServer(ctx context.Context) (err error) {
	if m.request.Account == "" {
		accounts, err := listAs[creds.Account](ctx, m.client, "/service-accounts", url.Values{}, 2)
		if err != nil {
			return err
		} else if len(accounts) != 1 {
			return errors.New("name the account that the stacks are to run in with --account: see cmpd get accounts")
		}
		m.request.Account = accounts[0].Name
	}
	if err := m.get(ctx, route("service-accounts", m.request.Account), &m.account); err != nil {
		return err
	}
	if m.request.Group != "" {
		if err := m.get(ctx, route("groups", m.request.Group), &struct{}{}); err != nil {
			return fmt.Errorf("--group: %w", err)
		}
	}
	if m.mappings, err = listAs[*creds.Mapping](ctx, m.client, "/credential-mappings", url.Values{}, 0); err != nil {
		return err
	}
	if m.items, err = listAs[*catalog.Item](ctx, m.client, "/catalog-items", url.Values{}, 0); err != nil {
		return err
	}
	m.stacks, err = listAs[*stacks.Stack](ctx, m.client, "/stacks", url.Values{}, 0)
	return err
}
