package orders

import "cmpd/internal/platform/fault"

// Reason is the part of every request for an order that says why it is placed.
type Reason struct {
	Comment string `json:"comment,omitempty" doc:"Why, for approvers and the record. Up to 2,000 bytes."`
}

const maxComment = 2000

// CheckComment reports one that is too long.
func (r Reason) CheckComment(problems *fault.Problems) {
	if len(r.Comment) > maxComment {
		problems.Add("comment", "this may have 2,000 bytes")
	}
}
