package pullrequests

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/forge"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

// What is said of a stack beside its status.
const (
	noteBehind  = "The target branch has later changes to this template, which this plan lacks: merge or rebase."
	notePinned  = "Its item is pinned to a version."
	noteRemoved = "The request removes its template. The stack stays as it is."
)

// plan orders a plan of the request's commit for each stack that it changes.
func (p *pass) plan(ctx context.Context) error {
	if p.r.Changed == nil && len(p.sources) > 0 {
		if err := p.choosePlans(ctx); err != nil {
			return err
		}
	}
	for _, m := range p.membersOf(planning) {
		if m.Status != Waiting {
			continue
		}
		code, err := p.readCode(ctx, m.ConfigProvider)
		if err != nil {
			return err
		}
		request := orders.SpeculateRequest{Code: code, Path: m.Template, Reason: p.reason()}
		if err := p.changeMember(ctx, m, func(tx pgx.Tx) error {
			by := orders.Submission{Caller: p.hook.Caller, Tx: tx}
			return m.takeOrder(p.Orders.Speculate(ctx, by, m.StackID, request))
		}); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) reason() orders.Reason { return orders.Reason{Comment: "Pull request " + p.r.Name()} }

func (p *pass) choosePlans(ctx context.Context) error {
	changed, err := p.findChanged(ctx)
	if err != nil {
		return err
	}
	members, others, err := p.chooseMembers(ctx, planning, changed)
	if err != nil {
		return err
	}
	if err := p.change(ctx, func(tx pgx.Tx) error {
		p.r.Changed, p.r.OtherStacks = changed, others
		return p.storeChosen(ctx, tx, "plan pull request", p.r.Commit, members)
	}); err != nil {
		return err
	}
	return p.readMembers(ctx)
}

func (p *pass) storeChosen(ctx context.Context, tx pgx.Tx, action, commit string, members []*Member) error {
	if err := storeMembers(ctx, tx, p.r.ID, members...); err != nil {
		return err
	}
	return audit.Record(ctx, tx, p.hook.Caller, action,
		fmt.Sprintf("%s, commit %s, %d stacks", p.r.auditTarget(), commit, len(members)))
}

func (p *pass) readCode(ctx context.Context, provider string) (code *templates.Code, err error) {
	if p.code[provider] != nil {
		return p.code[provider], nil
	}
	if code, err = p.Templates.ReadRef(ctx, provider, p.r.Commit); err == nil {
		p.code = map[string]*templates.Code{provider: code} // one at a time, since it has all the files
	}
	return code, err
}

// providers names those of the items that follow the request's branch.
func (p *pass) providers() (names []string) {
	for _, s := range p.sources {
		names = append(names, s.provider.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// findChanged gives the templates whose files differ between the request's commit and its merge base.
// A template's version is a digest of all the files that it may read, so no list of changed paths is needed.
func (p *pass) findChanged(ctx context.Context) ([]changedTemplate, error) {
	changed, target := []changedTemplate{}, "refs/heads/"+p.r.Branch
	if p.r.State == forge.Merged {
		target = p.r.Base // the branch itself may have the commit by now
	}
	for _, provider := range p.providers() {
		base, tip, err := p.Templates.MergeBase(ctx, provider, target, p.r.Commit)
		if err != nil {
			return nil, err
		}
		atBase, err := p.Templates.DigestsAt(ctx, provider, base)
		if err != nil {
			return nil, err
		}
		atTip := atBase
		if tip != base {
			if atTip, err = p.Templates.DigestsAt(ctx, provider, tip); err != nil {
				return nil, err
			}
		}
		code, err := p.readCode(ctx, provider)
		if err != nil {
			return nil, err
		}
		atHead := code.Digests()
		paths := append(defs.Keys(atBase), defs.Keys(atHead)...)
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			if atHead[path] != atBase[path] {
				changed = append(changed, changedTemplate{
					ConfigProvider: provider, Path: path,
					IsRemoved: atHead[path] == "", IsBehind: atTip[path] != atBase[path],
				})
			}
		}
	}
	return changed, nil
}

// chooseMembers gives the live stacks of the changed templates, and counts those that are out of the webhook's reach.
func (p *pass) chooseMembers(
	ctx context.Context, phase phase, changed []changedTemplate,
) (members []*Member, others int, err error) {
	for _, s := range p.sources {
		i := slices.IndexFunc(changed, func(t changedTemplate) bool {
			return t.ConfigProvider == s.provider.Name && t.Path == s.item.Template
		})
		if i < 0 {
			continue
		}
		candidates, err := selectCandidates(ctx, p.Pool, s.item)
		if err != nil {
			return nil, 0, err
		}
		mayPlanAll, err := p.Catalog.MayPlan(ctx, p.Pool, p.hook.Caller, s.item.Name)
		if err != nil {
			return nil, 0, err
		}
		for _, c := range candidates {
			stack := stacks.Stack{Owner: c.Owner, Group: c.Group}
			if !stack.CanBeOperatedBy(p.hook.Caller) && (!mayPlanAll || phase == applying) {
				others++
				continue
			}
			m := &Member{
				Phase:          phase,
				StackID:        c.ID,
				ConfigProvider: s.provider.Name,
				Template:       s.item.Template,
				Status:         Waiting,
			}
			switch {
			case s.item.TemplateVersion != "":
				m.Status, m.Note = Skipped, notePinned
			case changed[i].IsRemoved:
				m.Status, m.Note = Skipped, noteRemoved
			case changed[i].IsBehind && phase == planning:
				m.Note = noteBehind
			}
			members = append(members, m)
		}
	}
	return members, others, nil
}

// cancelPlans stops those that have not ended. It acts as cmpd, since the webhook's user may have lost their stacks.
func (p *pass) cancelPlans(ctx context.Context, tx pgx.Tx) error {
	server := auth.Server
	server.Source = p.hook.Caller.Source
	for _, m := range p.membersOf(planning) {
		var err error
		if m.Status == Waiting {
			cancelled := *m
			cancelled.Status = Cancelled
			err = storeMembers(ctx, tx, p.r.ID, &cancelled)
		} else if m.Status.isUnderWay() {
			err = p.Orders.CancelIn(ctx, tx, server, m.Order)
		}
		if err != nil && fault.CodeOf(err) != fault.Conflict { // which says that it has just ended
			return err
		}
	}
	return nil
}
