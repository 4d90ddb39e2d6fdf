package rollouts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Request starts a rollout.
type Request struct {
	Item            string `json:"item"`
	TemplateVersion string `json:"template_version,omitempty" doc:"A tag, a commit or a version. Left out, the item's own."`
	Waves           []Wave `json:"waves,omitempty" doc:"Left out, there is one of all stacks. A stack that is in none stays as it is."`
	Parallel        int    `json:"parallel,omitempty" doc:"How many orders may be queued or running. The default is 3."`
	MaxFailures     int    `json:"max_failures,omitempty" doc:"How many stacks may fail before it starts no more."`
	Preview         bool   `json:"preview,omitempty" doc:"Plans every stack, with no pause, and groups the equal plans."`

	Parameters map[string]any `json:"parameters,omitempty" doc:"For each update, as are unset, replace and target."`
	Unset      []string       `json:"unset,omitempty"`
	Replace    []string       `json:"replace,omitempty"`
	Target     []string       `json:"target,omitempty"`
	orders.Reason
}

const maxWaves, maxParallel = 50, 1000

var errDryRun = errors.New("dry run")

func (r *Request) check() error {
	var problems fault.Problems
	r.CheckComment(&problems)
	if r.Parallel = cmp.Or(r.Parallel, 3); r.Parallel < 1 || r.Parallel > maxParallel {
		problems.Add("parallel", "this must be from 1 to %d", maxParallel)
	}
	if r.MaxFailures < 0 || r.MaxFailures > 1e6 {
		problems.Add("max_failures", "this must be from 0 to a million")
	}
	if len(r.Waves) > maxWaves {
		return fault.At("waves", "there may be %d at most", maxWaves)
	} else if len(r.Waves) == 0 {
		r.Waves = []Wave{{}}
	}
	for i, wave := range r.Waves {
		wave.Labels.Check(&problems, fmt.Sprintf("waves[%d].labels", i))
		r.Waves[i].Labels = wave.Labels.OrEmpty()
	}
	return problems.Err("the request is not valid")
}

// Start stores a rollout of the item's stacks that the caller may operate and that have another version, and places its
// first orders. A dry run gives it as it would be.
func (s *Service) Start(ctx context.Context, caller auth.Caller, request Request, dryRun bool) (*Rollout, error) {
	if err := caller.Require(auth.PlaceOrders); err != nil {
		return nil, err
	} else if err := request.check(); err != nil {
		return nil, err
	}
	id := postgres.NewID()
	var trial *Rollout
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
		if err := s.store(ctx, tx, caller, id, request); err != nil || !dryRun {
			return err
		}
		trial, err = read(ctx, tx, caller, id)
		return cmp.Or(err, errDryRun)
	})
	if errors.Is(err, errDryRun) {
		return trial, nil
	} else if err != nil {
		return nil, err
	}
	s.advance(ctx, id)
	return s.Rollout(ctx, caller, id, 0)
}

func (s *Service) store(ctx context.Context, tx pgx.Tx, caller auth.Caller, id string, request Request) error {
	if err := defs.Hold(ctx, tx); err != nil {
		return err
	}
	item, err := s.Catalog.Find(ctx, tx, caller, request.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return fault.At("item", "%s", err)
	} else if err != nil {
		return err
	}
	if err := checkNoneUnderWay(ctx, tx, item.Name, request.Preview); err != nil {
		return err
	}
	// The version is fixed here, so that a push in the meantime does not split the stacks between two.
	template, err := s.Catalog.ChooseVersion(ctx, tx, caller, item, request.TemplateVersion)
	if err != nil {
		return err
	}
	r := &Rollout{
		ID: id, Item: item.Name, TemplateVersion: template.Version, Requester: caller.Name, Preview: request.Preview,
		Parallel: request.Parallel, MaxFailures: request.MaxFailures,
	}
	r.SealedRequest, err = s.Key.SealJSON(requestLabel(id), orders.OperateRequest{
		Operation: blocks.UpdateStack, Reason: request.Reason, Preview: request.Preview,
		Change: catalog.Change{Parameters: request.Parameters, Unset: request.Unset,
			TemplateVersion: template.Version},
		Replace: request.Replace, Target: request.Target,
	})
	if err != nil {
		return err
	}
	members, err := chooseMembers(ctx, tx, caller, item, template.Version, request.Waves)
	if err != nil {
		return err
	}
	if err := insertRollout(ctx, tx, r, request.Waves, members); err != nil {
		return fmt.Errorf("storing the rollout: %w", err)
	}
	return audit.Record(ctx, tx, caller, "start rollout",
		fmt.Sprintf("%s, to %.19s, %d stacks, preview %t", r.auditTarget(), r.TemplateVersion, len(members), r.Preview))
}

// checkNoneUnderWay keeps another from starting until the transaction ends. A preview is in nobody's way.
func checkNoneUnderWay(ctx context.Context, tx pgx.Tx, item string, isPreview bool) error {
	if isPreview {
		return nil
	}
	others, err := selectUnderWay(ctx, tx, item)
	if err != nil || len(others) == 0 {
		return fault.Wrap(err, "looking for a rollout under way")
	}
	return fault.New(fault.Conflict,
		"the rollout %s of the item %s is under way: wait for it, or have its requester or an operator cancel it",
		others[0], item)
}

// chooseMembers gives the stacks that are to move, wave by wave and the oldest first.
func chooseMembers(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, item *catalog.Item, version string, waves []Wave,
) (members []Member, err error) {
	candidates, err := selectCandidates(ctx, tx, item, version)
	if err != nil {
		return nil, fmt.Errorf("listing the item's stacks: %w", err)
	}
	for _, c := range candidates {
		wave := slices.IndexFunc(waves, func(wave Wave) bool { return c.Labels.Has(wave.Labels) })
		if wave >= 0 && (caller.Can(auth.OperateAll) || caller.Holds(c.Owner, c.Group)) {
			members = append(members, Member{StackID: c.ID, Wave: wave + 1})
		}
	}
	slices.SortStableFunc(members, func(a, b Member) int { return a.Wave - b.Wave })
	return members, nil
}
