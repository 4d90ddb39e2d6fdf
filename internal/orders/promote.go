package orders

import (
	"context"
	"fmt"

	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Promotion is what another stack ran with when the order was placed. A template version has its own modules.
type Promotion struct {
	Deployment       driver.Deployment `json:"deployment"`
	ProviderVersions map[string]string `json:"provider_versions,omitempty"`
}

// promote has a task take the versions of the stack that it names.
func (s *Service) promote(ctx context.Context, db postgres.DB, caller auth.Caller, to *stacks.Stack, t *Task) error {
	if t.PromoteFrom == "" {
		return nil
	}
	from, err := stacks.Find(ctx, db, caller, t.PromoteFrom)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return fault.At("promote_from", "%s", err)
	case err != nil:
		return err
	case t.TemplateVersion != "" || t.Revision != 0:
		return fault.At("promote_from", "this takes no template_version and no revision")
	case from.ID == to.ID:
		return fault.At("promote_from", "this is the stack itself")
	case from.Engine != to.Engine:
		return fault.At("promote_from", "%s runs on %s, and %s on %s", from.Name, from.Engine, to.Name, to.Engine)
	case from.RestingStatus != stacks.Active || from.EndedAt != nil:
		return fault.New(fault.Conflict, "the stack %s is %s: only what has succeeded can be promoted", from.Name,
			from.Status)
	}
	theirs, err := s.Stacks.Inputs(ctx, db, from, 0)
	if err != nil {
		return err
	}
	ours, err := s.Stacks.Inputs(ctx, db, to, 0)
	if err != nil {
		return err
	} else if !ours.Item.HasTemplateOf(theirs.Item) {
		return fault.At("promote_from", "%s is made from another template than %s", from.Name, to.Name)
	}
	deployment, err := stacks.LastDeployment(ctx, db, from.ID, 0, theirs.TemplateVersion)
	if err != nil {
		return fmt.Errorf("reading what %s runs: %w", from.Name, err)
	}
	t.TemplateVersion, t.Promotion = theirs.TemplateVersion, &Promotion{deployment, theirs.Item.ProviderVersions}
	return nil
}
