package cfntest

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/jsonval"
)

type changeSet struct {
	id          string
	stack       *stack
	wanted      definition
	changes     []object
	description string
	made        time.Time
	// isReady is false until it has been asked for once.
	isNested, isEmpty, isReady, executed bool
}

func (a *AWS) createChangeSet(arguments url.Values) (object, error) {
	wanted, err := a.readRequest(arguments, false)
	if err != nil {
		return nil, err
	}
	name := arguments.Get("StackName")
	s := a.find(name)
	switch creates := arguments.Get("ChangeSetType") == "CREATE"; {
	case creates && (s == nil || s.status != "REVIEW_IN_PROGRESS"):
		if s, err = a.newStack(name, nil); err != nil {
			return nil, err
		}
		a.setStatus(s, "REVIEW_IN_PROGRESS", "User Initiated")
	case s == nil:
		return nil, invalid("Stack [%s] does not exist", name)
	case !creates:
		if err := s.checkUpdatable(); err != nil {
			return nil, err
		}
	}
	if arguments.Get("DeploymentMode") == "REVERT_DRIFT" {
		a.noticeDrift(s)
	}
	set := a.newChangeSet(s, wanted, arguments.Get("IncludeNestedStacks") == "true")
	set.isEmpty, set.description = a.changesNothing(s, wanted), arguments.Get("Description")
	return object{"Id": set.id, "StackId": s.id}, nil
}

// noticeDrift makes the stack's own resources count as what they have drifted to, so that an update changes them back.
func (a *AWS) noticeDrift(s *stack) {
	for logicalID, r := range s.resources {
		if changed := a.drift[logicalID]; changed != nil {
			r.values, _ = jsonval.Overlay(r.values, changed).(object)
			delete(a.drift, logicalID)
		}
	}
}

func (a *AWS) newChangeSet(s *stack, wanted definition, withNested bool) *changeSet {
	set := &changeSet{stack: s, wanted: wanted, changes: a.changes(s, wanted, withNested), made: a.now()}
	set.id = fmt.Sprintf("arn:aws:cloudformation:%s:%s:changeSet/set/%08d", Region, Account, a.next())
	a.changeSets[set.id] = set
	return set
}

func (a *AWS) changesNothing(s *stack, wanted definition) bool {
	return s.Template != nil && len(a.changes(s, wanted, false)) == 0 && maps.Equal(s.values, wanted.values) &&
		jsonval.Text(s.Outputs) == jsonval.Text(wanted.Outputs)
}

func (a *AWS) changes(s *stack, wanted definition, withNested bool) []object {
	var changes []object
	add := func(logicalID, resourceType string, change object) {
		change["LogicalResourceId"], change["ResourceType"] = logicalID, resourceType
		changes = append(changes, object{"Type": "Resource", "ResourceChange": change})
	}
	renewed := map[string]bool{}
	scope := a.scope(wanted, s, renewed)
	order := wanted.order(scope)
	for _, logicalID := range order {
		r, values, change := s.resources[logicalID], wanted.properties(scope, logicalID), object{"Action": "Add"}
		if r != nil {
			names, replaces := differing(r.values, values)
			if names == nil {
				continue
			}
			change, renewed[logicalID] = modification(names, replaces), replaces
		}
		resourceType := wanted.Resources[logicalID].Type
		if nested, err := a.nested(values); withNested && resourceType == cfntemplate.NestedStack && err == nil {
			change["ChangeSetId"] = a.nestedChangeSet(s, r, nested).id
		}
		add(logicalID, resourceType, change)
	}
	for _, logicalID := range slices.Sorted(maps.Keys(s.resources)) {
		if r := s.resources[logicalID]; !slices.Contains(order, logicalID) {
			add(logicalID, r.Type,
				object{"Action": "Remove", "PolicyAction": cmp.Or(jsonval.Text(r.DeletionPolicy), "Delete")})
		}
	}
	return changes
}

func modification(names []string, replaces bool) object {
	var details []object
	for _, name := range names {
		recreation := either(isFixed(name), "Always", "Never")
		details = append(details,
			object{"Target": object{"Attribute": "Properties", "Name": name, "RequiresRecreation": recreation}})
	}
	return object{"Action": "Modify", "Replacement": either(replaces, "True", "False"), "Details": details}
}

// nestedChangeSet is for a nested stack that exists as r, or with nil for one that is to be added.
func (a *AWS) nestedChangeSet(parent *stack, r *resource, wanted definition) *changeSet {
	var child *stack
	if r != nil {
		child = r.child
	} else {
		child, _ = a.newStack(fmt.Sprintf("review-%d", a.next()), parent) // the name is new and valid
		a.setStatus(child, "REVIEW_IN_PROGRESS", "")
	}
	set := a.newChangeSet(child, wanted, true)
	set.isNested = true
	return set
}

func (a *AWS) changeSetsOf(s *stack) []object {
	var summaries []object
	for _, id := range slices.Sorted(maps.Keys(a.changeSets)) {
		if set := a.changeSets[id]; set.stack == s && !set.executed {
			summaries = append(summaries,
				object{"ChangeSetId": id, "StackId": s.id, "Description": set.description, "CreationTime": set.made})
		}
	}
	return summaries
}

func (a *AWS) onChangeSet(action string, arguments url.Values) (object, error) {
	set := a.changeSets[arguments.Get("ChangeSetName")]
	if set == nil {
		return nil, refusal{"ChangeSetNotFound", "ChangeSet [" + arguments.Get("ChangeSetName") + "] does not exist"}
	}
	switch action {
	case "DeleteChangeSet":
		delete(a.changeSets, set.id)
		return object{}, nil
	case "ExecuteChangeSet":
		return object{}, a.execute(set, arguments)
	}
	described := page(arguments, "Changes", set.changes)
	maps.Copy(described, object{
		"ChangeSetId": set.id, "StackId": set.stack.id, "StackName": set.stack.name, "CreationTime": set.made,
		"Parameters": set.wanted.describeParameters(), "Status": "CREATE_COMPLETE", "ExecutionStatus": "AVAILABLE",
	})
	switch {
	case !set.isReady:
		set.isReady = true
		return object{"ChangeSetId": set.id, "Status": "CREATE_IN_PROGRESS", "ExecutionStatus": "UNAVAILABLE"}, nil
	case set.isEmpty:
		described["Status"], described["ExecutionStatus"] = "FAILED", "UNAVAILABLE"
		described["StatusReason"] = "The submitted information didn't contain changes. Submit different information."
	case set.executed:
		described["ExecutionStatus"] = "EXECUTE_COMPLETE"
	}
	return described, nil
}

func (a *AWS) execute(set *changeSet, arguments url.Values) error {
	if set.executed || set.isEmpty || set.isNested {
		return refusal{"InvalidChangeSetStatus", "ChangeSet [" + set.id + "] cannot be executed in its current status"}
	}
	if arguments.Get("DisableRollback") != "false" {
		return invalid("the stand-in can't leave a failed operation as it is")
	}
	set.executed = true
	s := set.stack
	start := func() {
		if s.status != "REVIEW_IN_PROGRESS" {
			a.begin(s, arguments.Get("ClientRequestToken"), "UPDATE_IN_PROGRESS",
				func() { a.updateOrRollBack(s, set.wanted) })
			return
		}
		s.definition = set.wanted
		a.begin(s, arguments.Get("ClientRequestToken"), "CREATE_IN_PROGRESS", func() { a.createOrRollBack(s) })
	}
	if !a.held[Execution] {
		start()
		return nil
	}
	go a.change(func() {
		a.pass(s, Execution)
		start()
	})
	return nil
}
