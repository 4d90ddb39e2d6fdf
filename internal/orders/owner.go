package orders

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
)

// ChooseHolder gives the owner and the group of something new.
func (s *Service) ChooseHolder(
	ctx context.Context, db postgres.DB, problems *fault.Problems, caller auth.Caller, onBehalfOf, askedGroup string,
) (owner, group string, err error) {
	user, err := s.chooseOwner(ctx, db, problems, caller, onBehalfOf)
	if err != nil {
		return "", "", err
	}
	group, err = s.chooseGroup(ctx, db, problems, caller, user, askedGroup)
	return user.Name, group, err
}

// chooseOwner gives the user who is to own a new stack. The order is still the caller's, and is judged by their rights:
// otherwise an operator could get round a policy by naming a user whom it spares.
func (s *Service) chooseOwner(
	ctx context.Context, db postgres.DB, problems *fault.Problems, caller auth.Caller, onBehalfOf string,
) (auth.Caller, error) {
	if onBehalfOf == "" || onBehalfOf == caller.Name {
		return caller, nil
	}
	if err := caller.RequireTo(auth.OperateAll, "order on behalf of another user"); err != nil {
		return caller, err
	}
	owner, err := s.Users.Caller(ctx, db, postgres.Text(onBehalfOf))
	switch {
	case fault.CodeOf(err) == fault.Unauthenticated:
		problems.Add("on_behalf_of", "there is no enabled user %q", onBehalfOf)
		return caller, nil
	case err == nil && !owner.Can(auth.PlaceOrders):
		problems.Add("on_behalf_of", "the user %s could not operate the stack: give them the role requester",
			owner.Name)
	}
	return owner, err
}

// chooseGroup gives a new stack's group. Leaving it out is no way round a group's quota.
func (s *Service) chooseGroup(
	ctx context.Context, db postgres.DB, problems *fault.Problems, caller, owner auth.Caller, asked string,
) (string, error) {
	switch {
	case asked == "" && len(owner.Groups) == 1:
		return owner.Groups[0], nil
	case caller.Can(auth.OperateAll) && (asked != "" || owner.Name == caller.Name),
		slices.Contains(owner.Groups, asked):
		return asked, nil
	case asked != "":
		return "", fault.New(fault.Forbidden, "you are not in the group %q", asked)
	}
	for _, group := range owner.Groups {
		hasQuota, _, err := s.Policies.Bounds(ctx, db, policy.Holder{Group: group})
		if err != nil {
			return "", err
		} else if hasQuota {
			problems.Add("group", "choose a group, since quotas count by it: %s", strings.Join(owner.Groups, ", "))
			break
		}
	}
	return "", nil
}
