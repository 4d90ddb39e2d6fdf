package cloudformation

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// isBusy reports whether an operation is under way. A stack in review only waits for a change set to be executed.
func isBusy(status types.StackStatus) bool {
	return strings.HasSuffix(string(status), "_IN_PROGRESS") && status != types.StackStatusReviewInProgress
}

// isFailedCreate reports whether a stack's creation was rolled back. All that AWS allows then is to delete it.
func isFailedCreate(status types.StackStatus) bool {
	return status == types.StackStatusRollbackComplete || status == types.StackStatusRollbackFailed ||
		status == types.StackStatusCreateFailed
}

// isSound reports whether a stack is as its template says, and can be updated.
func isSound(status types.StackStatus) bool {
	switch status {
	case types.StackStatusCreateComplete, types.StackStatusUpdateComplete, types.StackStatusUpdateRollbackComplete,
		types.StackStatusImportComplete, types.StackStatusImportRollbackComplete:
		return true
	}
	return false
}

// wayOn tells the user what to do about a stack that an operation has left in a status.
func wayOn(status types.StackStatus, name string) string {
	switch {
	case isFailedCreate(status):
		return "A retry or an update deletes it and creates it anew, and a destroy removes it."
	case status == types.StackStatusUpdateRollbackFailed:
		return "Remove the cause, and update again: that finishes the rollback first. " +
			"To leave a resource as it is, run " +
			"aws cloudformation continue-update-rollback --stack-name " + name + " --resources-to-skip LOGICAL_ID"
	case status == types.StackStatusDeleteFailed:
		return "Remove the cause, and destroy again. To leave a resource as it is, first run " +
			"aws cloudformation delete-stack --stack-name " + name + " --retain-resources LOGICAL_ID"
	}
	return ""
}
