package cloudformation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// A stack in review is an empty one, which AWS makes to hold the change sets for a stack that does not exist yet.

const (
	// ownDescription starts that of each change set that cmpd makes.
	ownDescription = "For the cmpd order "
	// reviewLife is how long such a change set waits to be executed. An order that comes later plans again.
	reviewLife = 7 * 24 * time.Hour
)

func (c *client) changeSetsOf(ctx context.Context, stackID string) ([]types.ChangeSetSummary, error) {
	var all []types.ChangeSetSummary
	pages := cfn.NewListChangeSetsPaginator(c.api, &cfn.ListChangeSetsInput{StackName: &stackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("ListChangeSets", err)
		}
		for _, set := range page.Summaries {
			if aws.ToString(set.StackId) == stackID {
				all = append(all, set)
			}
		}
	}
	return all, nil
}

func (c *client) deleteReview(ctx context.Context, stackID string) error {
	_, err := c.api.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: &stackID})
	return explain("DeleteStack", err)
}

// removeReview frees a name that a stack holds only for its change sets.
func (c *client) removeReview(ctx context.Context, name string) error {
	for pause := c.newPause(); ; {
		holder, err := c.describe(ctx, name)
		if err != nil || holder == nil {
			return err
		}
		if holder.StackStatus == types.StackStatusReviewInProgress {
			if err := c.deleteReview(ctx, aws.ToString(holder.StackId)); err != nil {
				return err
			}
		} else if holder.StackStatus != types.StackStatusDeleteInProgress {
			return fmt.Errorf("%s is %s", name, holder.StackStatus)
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

// sweepReviews deletes the stacks that cmpd's previews have left, and that nobody has used for a long time. They count
// towards the account's limit of stacks, and nothing tells the driver that a preview has been given up.
func (c *client) sweepReviews(ctx context.Context) error {
	longAgo := time.Now().Add(-reviewLife)
	input := &cfn.ListStacksInput{StackStatusFilter: []types.StackStatus{types.StackStatusReviewInProgress}}
	var old []string
	for pages := cfn.NewListStacksPaginator(c.api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return explain("ListStacks", err)
		}
		for _, s := range page.StackSummaries {
			if s.ParentId == nil && aws.ToTime(s.CreationTime).Before(longAgo) {
				old = append(old, aws.ToString(s.StackId))
			}
		}
	}
	isWanted := func(set types.ChangeSetSummary) bool {
		return !strings.HasPrefix(aws.ToString(set.Description), ownDescription) ||
			!aws.ToTime(set.CreationTime).Before(longAgo)
	}
	for _, stackID := range old {
		sets, err := c.changeSetsOf(ctx, stackID)
		if err != nil {
			return err
		}
		if len(sets) == 0 || slices.ContainsFunc(sets, isWanted) {
			continue
		}
		// The list may be older than an order that has executed one of them since.
		holder, err := c.describe(ctx, stackID)
		if err != nil {
			return err
		}
		if holder == nil || holder.StackStatus != types.StackStatusReviewInProgress {
			continue
		}
		if err := c.deleteReview(ctx, stackID); err != nil {
			return err
		}
	}
	return nil
}
