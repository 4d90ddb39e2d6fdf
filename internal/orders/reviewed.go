package orders

import (
	"context"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
)

// KindPullRequest is that of an approval which is asked for since an order's plan is not the one that was reviewed.
const KindPullRequest policy.Kind = "pull request"

// Reviewed is the plan that people have seen of an order before it was placed.
type Reviewed struct {
	// PullRequest names where they have.
	PullRequest string `json:"pull_request"`
	// PlanDigests is empty if they have seen none.
	PlanDigests []string `json:"plan_digests,omitempty"`
}

// PlanDigests stand for an order's plans, one for each step. They stay good once the plans are removed for their age.
func (s *Service) PlanDigests(ctx context.Context, db postgres.DB, orderID string) (digests []string, err error) {
	made, err := s.Plans.List(ctx, db, orderID)
	for _, plan := range made {
		digests = append(digests, s.States.Digest(plan.Shown.Fingerprint))
	}
	return digests, err
}

// ApprovalsIfUnreviewed gives the approval that a task needs if it was to have a reviewed plan, and this is another.
func (s *Service) ApprovalsIfUnreviewed(task Task, plan *driver.Plan) []Approval {
	reviewed := task.Reviewed
	if reviewed == nil || slices.Contains(reviewed.PlanDigests, s.States.Digest(plan.Shown.Fingerprint)) {
		return nil
	}
	message := "The plan differs from the one that was reviewed."
	if len(reviewed.PlanDigests) == 0 {
		message = "No plan of this stack was there to be reviewed before the merge."
	}
	return []Approval{{Kind: KindPullRequest, Policy: reviewed.PullRequest, Message: message}}
}
