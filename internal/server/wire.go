package server

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/adopt"
	"cmpd/internal/agents"
	"cmpd/internal/api"
	"cmpd/internal/api/now"
	"cmpd/internal/blocks"
	"cmpd/internal/capi/deploy"
	"cmpd/internal/capi/power"
	"cmpd/internal/capi/rest"
	"cmpd/internal/carts"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/cmdbsync"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/environments"
	"cmpd/internal/executor"
	"cmpd/internal/hooks"
	"cmpd/internal/issuer"
	"cmpd/internal/leases"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/orders/plans"
	"cmpd/internal/orders/retention"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/policy/checks"
	"cmpd/internal/processors"
	"cmpd/internal/pullrequests"
	"cmpd/internal/rollouts"
	"cmpd/internal/runner"
	"cmpd/internal/scans"
	"cmpd/internal/scans/awslist"
	"cmpd/internal/scans/listing"
	"cmpd/internal/scans/providerlist"
	"cmpd/internal/schedules"
	"cmpd/internal/search"
	"cmpd/internal/shipped"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
	"cmpd/internal/templates"
	"cmpd/internal/templates/guard"
	"cmpd/internal/trials"
	"cmpd/internal/users"
)

// services are all that a server is made of.
type services struct {
	api.Services
	Runner    *runner.Runner
	Retention *retention.Service
	Hub       *postgres.Hub
}

// wire makes every service. Scratch is a private folder that each start empties.
func (s *Server) wire(pool *pgxpool.Pool, key *seal.Key, engines Engines, scratch string) (services, error) {
	store, hub := defs.NewStore(pool, key), postgres.NewHub()
	people := users.New(pool, store, stacks.ForgetHolder)
	pools := agents.New(store, agents.Settings{
		DB: pool, Key: key, Hub: hub, Version: s.settings.Version, Timeout: s.settings.AgentTimeout,
	})
	hosts := s.newHosts(engines.OnHosts)
	drivers := engines.Drivers(executor.Places{Worker: engines.Executor, Pool: pools.Executor, Host: hosts.Executor})
	tokens := &issuer.Service{DB: pool, Key: key}
	credentials := creds.New(store, people, pools, tokens)
	reader := guard.Reader{Drivers: drivers, InChild: TemplateReaders()}
	sources := templates.New(pool, key, store, credentials, reader, scratch)
	credentials.TryHosts = tryHosts(sources, hosts)
	cis := cmdb.New(pool, store)
	credentials.Offers = cis
	for table, view := range sources.Views() {
		cis.AddView(table, view)
	}
	scripts := processors.New(store, cis, terraform.ScriptFormat)
	methods := deploy.Deployer{DB: pool, Templates: sources, Drivers: drivers, States: scripts.States}.Methods()
	methods = append(methods, power.Switch{Pool: pool, CMDB: cis}.Methods()...)
	resourceBlocks := blocks.New(pool, store, rest.New(pool, store, credentials, methods), cis, scripts, credentials)
	items := catalog.New(store, people, sources, credentials, cis, drivers, s.settings.Workers > 0)
	prices := costs.New(pool, store, cis, scripts)
	policies := policy.New(store, people, credentials, items, cis, scripts, prices)
	notifiers := notify.New(pool, store, people, items, s.settings.PublicURL)
	now.AddViews(cis, pool, items, people)

	queue, err := orders.NewQueue(pool, s.queueLog())
	if err != nil {
		return services{}, fmt.Errorf("making the job queue: %w", err)
	}
	states, planStore := state.Store{Key: key, Drivers: drivers}, plans.Store{Key: key}
	stackService := &stacks.Service{
		Pool: pool, Key: key, States: states, Drivers: drivers, Scratch: scratch,
		Catalog: items, Creds: credentials, Policies: policies, Users: people, OutputsFormat: terraform.OutputsFormat,
		Costs: prices,
	}
	orderService := &orders.Service{
		Pool: pool, Key: key, Hub: hub, Queue: queue, Stacks: stackService,
		States: states, Plans: planStore, Drivers: drivers,
		Catalog: items, Blocks: resourceBlocks, Creds: credentials, Policies: policies,
		Templates: sources, Users: people, Notify: notifiers.Publish,
	}
	policies.Operations, pools.OnFree = orderService.OperationNames, orderService.WakePool
	wholes := environments.New(store, environments.Needs{
		Pool: pool, Key: key, Hub: hub, Log: s.log, Orders: orderService, Stacks: stackService, Catalog: items,
		Creds: credentials, CMDB: cis, Users: people, Scripts: scripts, Notify: notifiers.Publish,
	})
	pullRequests := &pullrequests.Service{
		Pool: pool, Key: key, Hub: hub, Log: s.log, Orders: orderService, Catalog: items, Templates: sources,
		Creds: credentials, PublicURL: s.settings.PublicURL,
	}
	adoptions := &adopt.Service{
		Pool: pool, Defs: store, Orders: orderService, Catalog: items, Templates: sources, Creds: credentials,
		CMDB: cis, Drivers: drivers,
	}
	orderRunner := &runner.Runner{
		Pool: pool, Key: key, Log: s.log, Orders: orderService, Stacks: stackService, States: states, Plans: planStore,
		Drivers: drivers, Scripts: scripts.States, Catalog: items, Blocks: resourceBlocks, Creds: credentials,
		Agents: pools, Policies: policies, CMDB: cis, Notify: notifiers.Publish,
		Checks: checks.Runner{Executor: engines.ForChecks}, Costs: prices, Adoptions: adoptions,
	}
	ofAWS := awslist.Lister{MappingOf: func(ctx context.Context, cloud string) (*creds.Mapping, error) {
		return credentials.Mappings.Get(ctx, pool, cloud)
	}}
	ofProviders := providerlist.New(store, providerlist.Needs{
		DB: pool, Creds: credentials, Agents: pools, Drivers: drivers, BuiltIn: awslist.Names(),
	})
	listers := engines.Listers
	if listers == nil {
		listers = []listing.Lister{ofAWS, ofProviders}
	}
	return services{
		Runner: orderRunner, Hub: hub,
		Retention: &retention.Service{Pool: pool, Orders: orderService, Plans: planStore},
		Services: api.Services{
			Version: s.settings.Version, Log: s.log, DB: pool, Users: people, Defs: store, Templates: sources,
			Blocks: resourceBlocks, Catalog: items, CMDB: cis, Costs: prices,
			Creds: credentials, Policies: policies, Notify: notifiers, Agents: pools, Issuer: tokens,
			Stacks: stackService, Orders: orderService, Environments: wholes, PullRequests: pullRequests,
			Adoptions: adoptions,
			Leases: &leases.Service{
				Pool: pool, Stacks: stackService, Orders: orderService, Catalog: items, Notify: notifiers.Publish,
			},
			Rollouts: &rollouts.Service{
				Pool: pool, Key: key, Hub: hub, Log: s.log, Orders: orderService, Stacks: stackService,
				Catalog: items, Users: people,
			},
			Schedules: schedules.New(store,
				schedules.Needs{Pool: pool, Orders: orderService, Catalog: items, Users: people}),
			Carts: &carts.Service{Pool: pool, Key: key, Orders: orderService},
			Scans: &scans.Service{
				Pool: pool, Hub: hub, Log: s.log, Creds: credentials, Blocks: resourceBlocks, Mappings: scripts,
				CMDB: cis, Notify: notifiers.Publish, Listers: listers, Pace: s.settings.ScanPace,
			},
			Syncs:  cmdbsync.New(pool, store, cis, credentials, s.log),
			Search: &search.Service{Stacks: stackService, CMDB: cis, Orders: orderService},
			Trials: &trials.Service{
				Pool: pool, Runner: orderRunner, Orders: orderService,
				Stacks: stackService, States: states, Plans: planStore,
				Drivers: drivers, Blocks: resourceBlocks, Scripts: scripts,
				Creds: credentials, Policies: policies, CMDB: cis, Costs: prices,
			},
			Hooks: hooks.New(store, hooks.Needs{
				Pool: pool, Key: key, Hub: hub, Log: s.log, Orders: orderService, Stacks: stackService,
				Catalog: items, Templates: sources, Creds: credentials, Users: people, Environments: wholes,
				PullRequests: pullRequests,
			}),
		},
	}, ship(store)
}

// queueLog keeps the job queue's own chatter out of the log.
func (s *Server) queueLog() *slog.Logger { return slog.New(warningsOnly{s.log.Handler()}) }

func ship(store *defs.Store) error {
	documents, err := shipped.Documents()
	for _, document := range documents {
		if err := store.Ship(document.Value); err != nil {
			return fmt.Errorf("%s: %w", document.File, err)
		}
	}
	return err
}

type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
