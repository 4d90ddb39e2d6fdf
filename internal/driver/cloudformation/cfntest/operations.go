package cfntest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/jsonval"
)

// Everything in this file runs under the lock, which only pass lets go of.

type stack struct {
	definition
	id, name, status, reason string
	parent                   *stack
	resources                map[string]*resource
	outputs                  map[string]string
	// drifted is what the last detection found.
	drifted bool
	// events has the newest first.
	events []object
	tokens map[string]bool

	// The rest is of the last operation. Its undo steps each give a reason if they fail.
	token                                string
	busy, cancelled, deleting, detecting bool
	undo                                 []func() string
	cleanUp                              []func()
}

type resource struct {
	cfntemplate.Resource
	logicalID, id, status string
	values                object
	// made orders the resources, and child is set for a nested stack.
	made  int
	child *stack
}

func (s *stack) root() *stack {
	if s.parent != nil {
		return s.parent.root()
	}
	return s
}

func (a *AWS) event(s *stack, logicalID, resourceType, id, status, reason string) {
	s.events = slices.Insert(s.events, 0, object{
		"EventId": fmt.Sprint("event-", a.next()), "StackId": s.id, "StackName": s.name, "Timestamp": a.now(),
		"LogicalResourceId": logicalID, "ResourceType": resourceType, "PhysicalResourceId": id,
		"ResourceStatus": status, "ResourceStatusReason": reason, "ClientRequestToken": s.root().token,
	})
}

func (a *AWS) setStatus(s *stack, status, reason string) {
	s.status, s.reason = status, reason
	a.event(s, s.name, cfntemplate.NestedStack, s.id, status, reason)
}

func (a *AWS) mark(s *stack, r *resource, status, reason string) {
	r.status = status
	a.event(s, r.logicalID, r.Type, r.id, status, reason)
}

// begin starts an operation, which makes the stack's other change sets obsolete.
func (a *AWS) begin(s *stack, token, status string, work func()) {
	s.token, s.tokens[token], s.busy, s.cancelled = token, true, true, false
	maps.DeleteFunc(a.changeSets, func(_ string, set *changeSet) bool { return set.stack == s && !set.executed })
	a.setStatus(s, status, "User Initiated")
	go a.change(func() {
		work()
		s.busy = false
	})
}

// pass waits while a resource is held. It is false if the operation is cancelled.
func (a *AWS) pass(s *stack, logicalID string) bool {
	for a.held[logicalID] && !s.root().cancelled && !a.closed {
		a.reached[logicalID] = true
		a.changed.Broadcast()
		a.changed.Wait()
	}
	return !s.root().cancelled
}

// attempt gives the reason if a change to a resource fails.
func (a *AWS) attempt(s *stack, verb Verb, logicalID string) string {
	if !a.pass(s, logicalID) {
		return map[Verb]string{Create: "Resource creation cancelled", Update: "Resource update cancelled"}[verb]
	}
	return a.failures[string(verb)+logicalID]
}

func (a *AWS) physicalID(s *stack, r *resource) string {
	name := fmt.Sprintf("%s-%s-%d", s.name, r.logicalID, a.next())
	switch r.Type {
	case "AWS::SQS::Queue":
		return "https://sqs." + Region + ".amazonaws.com/" + Account + "/" +
			cmp.Or(jsonval.Text(r.values["QueueName"]), name)
	case "AWS::SNS::Topic":
		return "arn:aws:sns:" + Region + ":" + Account + ":" + name
	case "AWS::S3::Bucket":
		return cmp.Or(jsonval.Text(r.values["BucketName"]), strings.ToLower(name))
	case "AWS::EC2::VPC", "AWS::EC2::Subnet":
		return fmt.Sprintf("%s-%08d", strings.ToLower(strings.TrimPrefix(r.Type, "AWS::EC2::")), a.serial)
	}
	return name
}

// make creates one resource, and gives the reason if that fails.
func (a *AWS) make(s *stack, r *resource) string {
	s.resources[r.logicalID], r.made = r, a.next()
	a.mark(s, r, "CREATE_IN_PROGRESS", "")
	reason := a.attempt(s, Create, r.logicalID)
	if reason == "" && r.Type == cfntemplate.NestedStack {
		reason = a.makeNested(s, r)
	} else if reason == "" {
		r.id = a.physicalID(s, r)
		a.existing[r.id] = r.logicalID
		a.mark(s, r, "CREATE_IN_PROGRESS", "Resource creation Initiated")
	}
	a.mark(s, r, either(reason == "", "CREATE_COMPLETE", "CREATE_FAILED"), reason)
	return reason
}

func (a *AWS) makeNested(s *stack, r *resource) string {
	wanted, err := a.nested(r.values)
	if err != nil {
		return err.Error()
	}
	if r.child, err = a.newStack(a.physicalID(s, r), s); err != nil {
		return err.Error()
	}
	r.id, r.child.definition = r.child.id, wanted
	a.setStatus(r.child, "CREATE_IN_PROGRESS", "User Initiated")
	a.mark(s, r, "CREATE_IN_PROGRESS", "Resource creation Initiated")
	if failed := a.apply(r.child, wanted); failed != "" {
		a.setStatus(r.child, "CREATE_FAILED", failed)
		return "Embedded stack " + r.id + " was not successfully created: " + failed
	}
	a.setStatus(r.child, "CREATE_COMPLETE", "")
	return ""
}

// remove deletes one resource unless its policy keeps it, and gives the reason if that fails.
func (a *AWS) remove(s *stack, r *resource, policy any) string {
	if policy == "Retain" && r.id != "" {
		a.mark(s, r, "DELETE_SKIPPED", "")
		return ""
	}
	a.mark(s, r, "DELETE_IN_PROGRESS", "")
	var reason string
	if r.id != "" {
		reason = a.attempt(s, Delete, r.logicalID)
	}
	if reason == "" && r.child != nil {
		a.setStatus(r.child, "DELETE_IN_PROGRESS", "")
		reason = a.delete(r.child, nil)
	}
	if reason != "" {
		a.mark(s, r, "DELETE_FAILED", reason)
		return reason
	}
	delete(a.existing, r.id)
	a.mark(s, r, "DELETE_COMPLETE", "")
	return ""
}

// apply brings a stack's resources to a definition, and notes how to undo that and how to clean up after it.
func (a *AWS) apply(s *stack, wanted definition) (failure string) {
	root, before, outputs := s.root(), s.definition, s.outputs
	s.definition = wanted
	root.undo = append(root.undo, func() string {
		s.definition, s.outputs = before, outputs
		return ""
	})
	scope := a.scope(wanted, s, nil)
	order := wanted.order(scope)
	for _, logicalID := range order {
		r := &resource{
			Resource: wanted.Resources[logicalID], logicalID: logicalID, values: wanted.properties(scope, logicalID),
		}
		if a.applyOne(s, r) != "" {
			return "The following resource(s) failed: [" + logicalID + "]."
		}
	}
	for _, r := range s.newestFirst() {
		if !slices.Contains(order, r.logicalID) {
			root.cleanUp = append(root.cleanUp, func() {
				a.remove(s, r, r.DeletionPolicy)
				delete(s.resources, r.logicalID)
			})
		}
	}
	s.outputs = map[string]string{}
	for name, output := range wanted.Outputs {
		s.outputs[name] = jsonval.Text(scope.Evaluate(output.Value))
	}
	return ""
}

func (a *AWS) applyOne(s *stack, r *resource) (reason string) {
	root, old := s.root(), s.resources[r.logicalID]
	if old == nil {
		root.undo = append(root.undo, func() string {
			if r.status != "DELETE_COMPLETE" {
				a.remove(s, r, r.DeletionPolicy)
			}
			delete(s.resources, r.logicalID)
			return ""
		})
		return a.make(s, r)
	}
	names, replaces := differing(old.values, r.values)
	if old.Resource = r.Resource; names == nil {
		return ""
	}
	r.id, r.child, r.made = old.id, old.child, old.made
	root.undo = append(root.undo, func() string { return a.undoUpdate(s, old, r) })
	const replacing = "Requested update requires the creation of a new physical resource; hence creating one."
	a.mark(s, r, "UPDATE_IN_PROGRESS", either(replaces, replacing, ""))
	if reason = a.attempt(s, Update, r.logicalID); reason == "" && r.child != nil {
		reason = a.updateNested(r)
	}
	if reason != "" {
		a.mark(s, r, "UPDATE_FAILED", reason)
		return reason
	}
	if replaces {
		r.id = a.physicalID(s, r)
		a.existing[r.id] = r.logicalID
		root.cleanUp = append(root.cleanUp, func() { a.remove(s, old, r.UpdateReplacePolicy) })
	}
	s.resources[r.logicalID] = r
	a.mark(s, r, "UPDATE_COMPLETE", "")
	return ""
}

func (a *AWS) updateNested(r *resource) string {
	wanted, err := a.nested(r.values)
	if err != nil {
		return err.Error()
	}
	if failed := a.apply(r.child, wanted); failed != "" {
		return "Embedded stack " + r.id + " was not successfully updated: " + failed
	}
	return ""
}

func (a *AWS) undoUpdate(s *stack, old, updated *resource) string {
	s.resources[old.logicalID] = old
	if reason := a.failures[string(RollBack)+old.logicalID]; reason != "" {
		a.mark(s, old, "UPDATE_FAILED", reason)
		return reason
	}
	a.mark(s, old, "UPDATE_COMPLETE", "")
	if updated.id != old.id {
		a.remove(s, updated, nil)
	}
	return ""
}

func (s *stack) newestFirst() []*resource {
	return slices.SortedFunc(maps.Values(s.resources), func(a, b *resource) int { return b.made - a.made })
}

// removeAll gives a reason if any resource is left.
func (a *AWS) removeAll(s *stack, retain []string) (failure string) {
	for _, r := range s.newestFirst() {
		policy := r.DeletionPolicy
		if slices.Contains(retain, r.logicalID) {
			policy = "Retain"
		}
		if r.status != "DELETE_COMPLETE" && r.status != "DELETE_SKIPPED" && a.remove(s, r, policy) != "" {
			failure = "The following resource(s) failed to delete: [" + r.logicalID + "]."
		}
	}
	return failure
}

func (a *AWS) createOrRollBack(s *stack) {
	failure := a.apply(s, s.definition)
	switch {
	case s.deleting:
	case failure == "":
		a.setStatus(s, "CREATE_COMPLETE", "")
	default:
		a.setStatus(s, "ROLLBACK_IN_PROGRESS", failure)
		failure = a.removeAll(s, nil)
		a.setStatus(s, either(failure == "", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED"), failure)
	}
}

func (a *AWS) updateOrRollBack(s *stack, wanted definition) {
	s.undo, s.cleanUp = nil, nil
	if failure := a.apply(s, wanted); failure != "" {
		s.cancelled = false
		a.setStatus(s, "UPDATE_ROLLBACK_IN_PROGRESS", failure)
		a.rollBackUpdate(s)
		return
	}
	a.setStatus(s, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "")
	for _, step := range s.cleanUp {
		step()
	}
	a.setStatus(s, "UPDATE_COMPLETE", "")
}

// rollBackUpdate keeps the steps that fail, for the next try.
func (a *AWS) rollBackUpdate(s *stack) {
	var failed []func() string
	for _, step := range slices.Backward(s.undo) {
		if step() != "" {
			failed = append(failed, step)
		}
	}
	if s.undo = failed; failed != nil {
		a.setStatus(s, "UPDATE_ROLLBACK_FAILED", "The following resource(s) failed to update.")
		return
	}
	a.setStatus(s, "UPDATE_ROLLBACK_COMPLETE", "")
}

func (a *AWS) delete(s *stack, retain []string) (failure string) {
	failure = a.removeAll(s, retain)
	a.setStatus(s, either(failure == "", "DELETE_COMPLETE", "DELETE_FAILED"), failure)
	return failure
}
