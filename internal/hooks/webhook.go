// Package hooks lets CI jobs and forges act as a user on a few items, with a shared secret in place of a token.
package hooks

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/environments"
	"cmpd/internal/orders"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/pullrequests"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
	"cmpd/internal/users"
)

// Webhook is a way in for CI.
type Webhook struct {
	defs.Header
	Secret       defs.Secret   `json:"secret"`
	RunAs        string        `json:"run_as" doc:"The user whose rights it has, and who owns its stacks."`
	Items        []string      `json:"items" doc:"The only items that it reaches."`
	PullRequests *PullRequests `json:"pull_requests,omitempty" doc:"Makes a stack for each pull or merge request. Left out, they get none."`
	Blueprints   []string      `json:"blueprints,omitempty" doc:"The only blueprints whose environments it reaches."`

	Plans *pullrequests.Settings `json:"plans,omitempty" doc:"Plans each pull request against the stacks that it would change."`
}

// PullRequests says what stack a pull request gets.
type PullRequests struct {
	Item        string `json:"item,omitempty" doc:"May be left out where the webhook has one."`
	StackPrefix string `json:"stack_prefix,omitempty" doc:"What precedes the request's number in the stack's name. The default is ITEM-pr-."`
	catalog.Placement
	Group      string            `json:"group,omitempty"`
	Parameters map[string]any    `json:"parameters,omitempty" doc:"By variable. They are shown as they are, so they are no place for secrets."`
	Variables  map[string]string `json:"variables,omitempty" doc:"Fills a variable with the request's number, branch or commit, or with the name of its stack."`
}

// Needs are what webhooks work with.
type Needs struct {
	Pool      *pgxpool.Pool
	Key       *seal.Key
	Hub       *postgres.Hub
	Log       *slog.Logger
	Orders    *orders.Service
	Stacks    *stacks.Service
	Catalog   *catalog.Service
	Templates *templates.Service
	Creds     *creds.Service
	Users     *users.Service

	Environments *environments.Service
	PullRequests *pullrequests.Service
}

// Service keeps webhooks, and does what they are sent.
type Service struct {
	Webhooks defs.Table[*Webhook]

	Needs
	refusals refusals
}

// New registers the kind Webhook.
func New(store *defs.Store, needs Needs) *Service {
	s := &Service{Needs: needs}
	s.Webhooks = defs.Register(store, defs.Kind[*Webhook]{
		Name: "Webhook", Plural: "webhooks", Check: s.check, Deleted: forget,
		Prepare: func(c *defs.Checker, hook, previous *Webhook) {
			hook.Items = append([]string{}, hook.Items...)
			hook.Secret.Keep(c, "secret", cmp.Or(previous, &Webhook{}).Secret)
		},
		Mask: func(_ context.Context, _ postgres.DB, hook *Webhook) { hook.Secret.Mask() },
	})
	s.PullRequests.Webhook = s.webhookForPlans
	return s
}

func forget(ctx context.Context, db postgres.DB, hook string) error {
	if err := pullrequests.Forget(ctx, db, hook); err != nil {
		return err
	}
	return deleteReceiptsAndTasks(ctx, db, hook)
}

// itemOr gives the item that is named, else the webhook's only one.
func (h *Webhook) itemOr(named string) string {
	if named == "" && len(h.Items) == 1 {
		return h.Items[0]
	}
	return named
}

func (h *Webhook) stackPrefix() string {
	return cmp.Or(h.PullRequests.StackPrefix, h.itemOr(h.PullRequests.Item)+"-pr-")
}

func (s *Service) check(ctx context.Context, c *defs.Checker, hook *Webhook) error {
	c.Require("secret", hook.secret())
	s.Users.Users.Use(ctx, c, "run_as", hook.RunAs)
	if len(hook.Items)+len(hook.Blueprints) == 0 {
		c.Add("items", "at least one item is required, or a blueprint")
	}
	for i, blueprint := range hook.Blueprints {
		s.Environments.Blueprints.Use(ctx, c, fmt.Sprintf("blueprints[%d]", i), blueprint)
	}
	for i, item := range hook.Items {
		s.Catalog.Items.Use(ctx, c, fmt.Sprintf("items[%d]", i), item)
	}
	if hook.PullRequests != nil && len(c.Problems) == 0 {
		s.checkPullRequests(ctx, c, hook)
	}
	if hook.Plans != nil && len(c.Problems) == 0 {
		s.PullRequests.Check(ctx, c, hook.Plans, hook.Items)
	}
	return nil
}

// stackPrefix leaves room for a number in a stack's name.
var stackPrefix = regexp.MustCompile(`^[A-Za-z0-9._-]{1,54}$`)

func (s *Service) checkPullRequests(ctx context.Context, c *defs.Checker, hook *Webhook) {
	const at = "pull_requests."
	settings := hook.PullRequests
	if !slices.Contains(hook.Items, hook.itemOr(settings.Item)) {
		c.OneOf(at+"item", settings.Item, hook.Items...)
		return
	}
	if !stackPrefix.MatchString(hook.stackPrefix()) {
		c.Add(at+"stack_prefix", "1 to 54 letters, digits, dots, underscores and hyphens are required")
	}
	if settings.Account != "" {
		s.Creds.Accounts.Use(ctx, c, at+"account", settings.Account)
	}
	if settings.Group != "" {
		s.Users.Groups.Use(ctx, c, at+"group", settings.Group)
	}
	for _, name := range defs.Keys(settings.Variables) {
		c.OneOf(at+"variables."+name, settings.Variables[name], defs.Keys(pullRequest{}.facts())...)
	}
	switch item, provider, err := s.source(ctx, c.DB, hook.itemOr(settings.Item)); {
	case err != nil:
		c.Fail(at+"item", err)
	case !git.IsURL(provider.Source):
		c.Add(at+"item", "the source of %s is not in git, so it has no pull requests", item.Name)
	case item.TemplateVersion != "":
		c.Add(at+"item", "%s is pinned to a template version, so it can't run a pull request's", item.Name)
	}
}
