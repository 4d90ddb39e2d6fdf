package cfntest

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
)

func (a *AWS) answer(action string, arguments url.Values) (object, error) {
	if waiting := a.refusals[action]; len(waiting) > 0 {
		a.refusals[action] = waiting[1:]
		return nil, waiting[0]
	}
	switch action {
	case "GetCallerIdentity":
		return object{"Account": Account, "Arn": "arn:aws:iam::" + Account + ":user/test"}, nil
	case "ListExports":
		return page(arguments, "Exports", a.exports()), nil
	case "ListStacks":
		return page(arguments, "StackSummaries", a.summaries(listed(arguments, "StackStatusFilter"))), nil
	case "CreateStack":
		return a.createStack(arguments)
	case "CreateChangeSet":
		return a.createChangeSet(arguments)
	case "DescribeChangeSet", "ExecuteChangeSet", "DeleteChangeSet":
		return a.onChangeSet(action, arguments)
	case "DescribeStackDriftDetectionStatus":
		return a.detectionStatus(arguments), nil
	}
	if !arguments.Has("StackName") {
		return nil, refusal{"UnauthorizedOperation", "You are not authorized to perform this operation."}
	}
	s := a.find(arguments.Get("StackName"))
	if s == nil {
		return nil, invalid("Stack with id %s does not exist", arguments.Get("StackName"))
	}
	return a.onStack(action, s, arguments)
}

// find knows a deleted stack only by its id.
func (a *AWS) find(nameOrID string) *stack {
	for _, s := range a.stacks {
		if s.id == nameOrID || s.name == nameOrID && s.status != "DELETE_COMPLETE" {
			return s
		}
	}
	return nil
}

func (a *AWS) onStack(action string, s *stack, arguments url.Values) (object, error) {
	token := arguments.Get("ClientRequestToken")
	if token != "" && s.tokens[token] {
		return nil, refusal{"TokenAlreadyExistsException", "A client request token already exists: " + token}
	}
	switch action {
	case "DescribeStacks":
		return object{"Stacks": []object{s.describe()}}, nil
	case "DescribeStackEvents":
		return page(arguments, "StackEvents", s.events), nil
	case "ListStackResources":
		return page(arguments, "StackResourceSummaries", s.list()), nil
	case "GetTemplate":
		if set := a.changeSets[arguments.Get("ChangeSetName")]; set != nil {
			return object{"TemplateBody": string(set.wanted.Text)}, nil
		}
		return object{"TemplateBody": string(s.Text)}, nil
	case "ListChangeSets":
		return page(arguments, "Summaries", a.changeSetsOf(s)), nil
	case "DetectStackDrift":
		s.drifted = slices.ContainsFunc(a.drifts(s), func(drift object) bool {
			return drift["StackResourceDriftStatus"] != "IN_SYNC"
		})
		return object{"StackDriftDetectionId": s.id}, nil
	case "DescribeStackResourceDrifts":
		return page(arguments, "StackResourceDrifts", a.drifts(s)), nil
	case "UpdateStack":
		return object{"StackId": s.id}, a.updateStack(s, arguments)
	case "DeleteStack":
		return object{}, a.deleteStack(s, arguments)
	case "CancelUpdateStack":
		if s.status != "UPDATE_IN_PROGRESS" {
			return nil, invalid("CancelUpdateStack cannot be called from current stack status")
		}
		s.cancelled = true
		a.changed.Broadcast()
		return object{}, nil
	case "ContinueUpdateRollback":
		if s.status != "UPDATE_ROLLBACK_FAILED" {
			return nil, invalid("RollbackUpdatedStack cannot be called from current stack status")
		}
		a.begin(s, token, "UPDATE_ROLLBACK_IN_PROGRESS", func() { a.rollBackUpdate(s) })
		return object{}, nil
	}
	return nil, refusal{"InvalidAction", action}
}

var stackName = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)

func (a *AWS) newStack(name string, parent *stack) (*stack, error) {
	if !stackName.MatchString(name) {
		return nil, invalid("Value '%s' at 'stackName' failed to satisfy constraint", name)
	}
	if a.find(name) != nil {
		return nil, refusal{"AlreadyExistsException", "Stack [" + name + "] already exists"}
	}
	s := &stack{
		name: name, parent: parent, resources: map[string]*resource{}, tokens: map[string]bool{},
		id: fmt.Sprintf("arn:aws:cloudformation:%s:%s:stack/%s/%08d", Region, Account, name, a.next()),
	}
	a.stacks = append(a.stacks, s)
	return s, nil
}

func (a *AWS) createStack(arguments url.Values) (object, error) {
	wanted, err := a.readRequest(arguments, true)
	if err != nil {
		return nil, err
	}
	s, err := a.newStack(arguments.Get("StackName"), nil)
	if err != nil {
		return nil, err
	}
	s.definition = wanted
	a.begin(s, arguments.Get("ClientRequestToken"), "CREATE_IN_PROGRESS", func() { a.createOrRollBack(s) })
	return object{"StackId": s.id}, nil
}

func (s *stack) checkUpdatable() error {
	if s.status != "CREATE_COMPLETE" && s.status != "UPDATE_COMPLETE" && s.status != "UPDATE_ROLLBACK_COMPLETE" {
		return invalid("Stack:%s is in %s state and can not be updated.", s.id, s.status)
	}
	return nil
}

func (a *AWS) updateStack(s *stack, arguments url.Values) error {
	wanted, err := a.readRequest(arguments, true)
	if err != nil {
		return err
	}
	if err := s.checkUpdatable(); err != nil {
		return err
	}
	if a.changesNothing(s, wanted) {
		return invalid("No updates are to be performed.")
	}
	a.begin(s, arguments.Get("ClientRequestToken"), "UPDATE_IN_PROGRESS", func() { a.updateOrRollBack(s, wanted) })
	return nil
}

func (a *AWS) deleteStack(s *stack, arguments url.Values) error {
	if s.busy && s.status != "CREATE_IN_PROGRESS" {
		return invalid("Stack [%s] cannot be deleted while in status %s", s.name, s.status)
	}
	s.cancelled, s.deleting = true, true
	a.changed.Broadcast()
	for s.busy {
		a.changed.Wait()
	}
	a.begin(s, arguments.Get("ClientRequestToken"), "DELETE_IN_PROGRESS", func() {
		a.delete(s, listed(arguments, "RetainResources"))
	})
	return nil
}

// listed gives the members of an argument that is a list of texts.
func listed(arguments url.Values, name string) []string {
	var members []string
	for i := 1; arguments.Has(fmt.Sprintf("%s.member.%d", name, i)); i++ {
		members = append(members, arguments.Get(fmt.Sprintf("%s.member.%d", name, i)))
	}
	return members
}

func (d definition) describeParameters() []object {
	var parameters []object
	for _, name := range slices.Sorted(maps.Keys(d.values)) {
		parameter := object{"ParameterKey": name, "ParameterValue": d.values[name]}
		if d.Parameter(name).NoEcho {
			parameter["ParameterValue"] = "****"
		} else if d.Parameter(name).IsStored() {
			parameter["ResolvedValue"] = storedValue(d.values[name])
		}
		parameters = append(parameters, parameter)
	}
	return parameters
}

func (s *stack) describe() object {
	described := object{
		"StackId": s.id, "StackName": s.name, "StackStatus": s.status, "StackStatusReason": s.reason,
		"LastUpdatedTime": s.events[0]["Timestamp"], "Parameters": s.describeParameters(),
	}
	described["DriftInformation"] = object{"StackDriftStatus": either(s.drifted, "DRIFTED", "IN_SYNC")}
	var outputs []object
	for _, name := range slices.Sorted(maps.Keys(s.outputs)) {
		outputs = append(outputs, object{"OutputKey": name, "OutputValue": s.outputs[name]})
	}
	if described["Outputs"] = outputs; s.parent != nil {
		described["ParentId"], described["RootId"] = s.parent.id, s.parent.id
	}
	return described
}

func (s *stack) list() []object {
	var summaries []object
	for _, logicalID := range slices.Sorted(maps.Keys(s.resources)) {
		r := s.resources[logicalID]
		summaries = append(summaries, object{
			"LogicalResourceId": logicalID, "PhysicalResourceId": r.id, "ResourceType": r.Type,
			"ResourceStatus": r.status,
		})
	}
	return summaries
}

func (a *AWS) summaries(statuses []string) []object {
	var summaries []object
	for _, s := range a.stacks {
		if slices.Contains(statuses, s.status) {
			summary := object{"StackId": s.id, "CreationTime": s.events[len(s.events)-1]["Timestamp"]}
			if s.parent != nil {
				summary["ParentId"] = s.parent.id
			}
			summaries = append(summaries, summary)
		}
	}
	return summaries
}

// exports takes each output whose name starts with Exported for an export of that name.
func (a *AWS) exports() []object {
	var exports []object
	for _, s := range a.stacks {
		for _, name := range slices.Sorted(maps.Keys(s.outputs)) {
			if strings.HasPrefix(name, "Exported") {
				exports = append(exports, object{"Name": name, "Value": s.outputs[name]})
			}
		}
	}
	return exports
}

// detectionStatus says "in progress" to every other question.
func (a *AWS) detectionStatus(arguments url.Values) object {
	s := a.find(arguments.Get("StackDriftDetectionId"))
	if s.detecting = !s.detecting; s.detecting {
		return object{"DetectionStatus": "DETECTION_IN_PROGRESS"}
	}
	return object{"DetectionStatus": "DETECTION_COMPLETE"}
}

func (a *AWS) drifts(s *stack) []object {
	var drifts []object
	for _, logicalID := range slices.Sorted(maps.Keys(s.resources)) {
		r := s.resources[logicalID]
		drift := object{"LogicalResourceId": logicalID, "ResourceType": r.Type, "StackResourceDriftStatus": "IN_SYNC"}
		if changed, drifted := a.drift[logicalID]; drifted && changed == nil {
			drift["StackResourceDriftStatus"] = "DELETED"
		} else if drifted {
			var differences []object
			for name, value := range changed {
				differences = append(differences, object{
					"PropertyPath": "/" + name, "ExpectedValue": r.values[name], "ActualValue": value,
				})
			}
			drift["StackResourceDriftStatus"], drift["PropertyDifferences"] = "MODIFIED", differences
			drift["ExpectedProperties"] = jsonval.Text(r.values)
			drift["ActualProperties"] = jsonval.Text(jsonval.Overlay(r.values, changed))
		}
		drifts = append(drifts, drift)
	}
	return drifts
}
