package now

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/schedules"
	"cmpd/internal/stacks"
)

// The fields that every order has.
const (
	stackField    = "StackName"
	accountField  = "CloudAccount"
	locationField = "Location"
	groupField    = "UserGroup"
	leaseField    = "LeaseEndDate"
	scheduleField = "ScheduleProfile"
)

// unusedFields are on each of ServiceNow's order forms, and mean nothing here. Each may be empty, or have the value
// that asks for nothing. Any other is refused, so that nothing is dropped unseen.
var unusedFields = map[string]string{
	"Application": "", "BusinessService": "", "CostCenter": "", "ScheduleTimeZone": "", "Workspace": "",
	"UseExistingWorkspace": "false",
}

var (
	// datacenterLabel starts a location as ServiceNow names it: AWS Datacenter - us-east-1.
	datacenterLabel = regexp.MustCompile(`^\w+ Datacenter - `)
	notInStackName  = regexp.MustCompile(`[^\w.-]`)
	notInName       = regexp.MustCompile(`\W`)
)

// readSubmission makes an order of the flat object that a client sends.
func (r *routes) readSubmission(
	ctx context.Context, caller auth.Caller, item *catalog.Item, body map[string]any,
) (request orders.CreateRequest, err error) {
	var problems fault.Problems
	for name, into := range map[string]*string{
		stackField: &request.Stack, accountField: &request.Account,
		locationField: &request.Location, groupField: &request.Group,
	} {
		defs.Decode(&problems, name, body[name], into)
		delete(body, name)
	}
	request.Item, request.Location = item.Name, datacenterLabel.ReplaceAllString(request.Location, "")
	form, err := r.Catalog.Form(ctx, r.DB, catalog.FormRequest{
		Caller: caller, Item: item.Name, Account: request.Account, Location: request.Location,
	})
	if err != nil {
		return request, err
	}
	asked := map[string]*catalog.Schema{}
	for _, property := range form.Properties {
		asked[property.Name] = property.Schema
	}
	request.Parameters = map[string]any{}
	for _, key := range defs.Keys(body) {
		name, value := variableNamed(key, item, asked), body[key]
		idle, isUnused := unusedFields[key]
		_, isRepeated := request.Parameters[name]
		switch schema := asked[name]; {
		case isRepeated:
			problems.Add(name, "this is given twice, with and without the item's name")
		case schema == nil && key == leaseField:
			request.Lease = leaseUntil(&problems, jsonval.Text(value))
		case schema == nil && key == scheduleField:
			if request.Labels, err = r.scheduleLabel(ctx, &problems, jsonval.Text(value)); err != nil {
				return request, err
			}
		case schema == nil && isUnused:
			// A schedule has its own time zone.
			if text := jsonval.Text(value); text != "" && text != idle && key != "ScheduleTimeZone" {
				problems.Add(key, "cmpd has nothing like this: leave it out, or empty")
			}
		case schema == nil:
			request.Parameters[name] = value // the catalog says why it can't be given
		case value != "" || schema.Type == "string" || schema.Type == "" && !takesJSON(schema):
			// Empty text for any other type is a field that was not filled in.
			request.Parameters[name] = fromText(value, schema)
		}
	}
	return request, problems.Err("the order is not valid")
}

// scheduleLabel gives the label by which a stack joins a schedule.
func (r *routes) scheduleLabel(ctx context.Context, problems *fault.Problems, name string) (stacks.Labels, error) {
	if name == "" || name == "-- No Schedule --" {
		return nil, nil
	}
	_, err := r.Schedules.Schedules.Get(ctx, r.DB, name)
	if fault.CodeOf(err) == fault.NotFound {
		problems.Add(scheduleField, "there is no schedule %q", name)
		err = nil
	}
	return stacks.Labels{schedules.Label: name}, err
}

// leaseUntil gives the time from now to a date, which is in UTC unless it names its offset.
func leaseUntil(problems *fault.Problems, date string) defs.Duration {
	if date == "" {
		return ""
	}
	for _, layout := range []string{time.DateTime, time.RFC3339} {
		if end, err := time.Parse(layout, date); err == nil {
			left := time.Until(end).Round(time.Second)
			if left <= 0 {
				problems.Add(leaseField, "this time has passed")
			}
			return defs.Duration(left.String())
		}
	}
	problems.Add(leaseField, "this must be a time in UTC, written as YYYY-MM-DD HH:MM:SS")
	return ""
}

// variableNamed takes the item's name or title off the front of a key, as in Web_Server_size.
func variableNamed(key string, item *catalog.Item, asked map[string]*catalog.Schema) string {
	if asked[key] != nil {
		return key
	}
	name := key
	for _, label := range []string{item.Name, cmp.Or(item.Title, item.Name)} {
		for _, prefix := range []string{label + "_", notInName.ReplaceAllString(label, "_") + "_"} {
			if len(key) > len(prefix) && strings.EqualFold(key[:len(prefix)], prefix) && asked[name] == nil {
				name = key[len(prefix):]
			}
		}
	}
	return name
}

func defaultOf(schema *catalog.Schema) any {
	if schema.Default == nil {
		return nil
	}
	return *schema.Default
}

// takesJSON goes by the default for a variable with no type, since one of those may as well hold a policy as text.
func takesJSON(schema *catalog.Schema) bool {
	return schema.Type == "array" || schema.Type == "object" ||
		schema.Type == "" && jsonval.Depth(defaultOf(schema)) > 0
}

// fromText reads a list, map or object that came as JSON text. Other text is left for the catalog to convert or refuse.
func fromText(value any, schema *catalog.Schema) any {
	if text, ok := value.(string); ok && takesJSON(schema) {
		if decoded, err := jsonval.Decode([]byte(text)); err == nil && jsonval.Depth(decoded) <= maxNesting {
			return decoded
		}
	}
	return value
}

// inSubmittedNames has an error name the fields as the client did.
func inSubmittedNames(err error) error {
	known, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	names := map[string]string{
		"stack": stackField, "account": accountField, "location": locationField,
		"group": groupField, "lease": leaseField, "item": "cat_id", "on_behalf_of": "sysparm_requested_for",
	}
	problems := slices.Clone(known.Problems)
	for i, problem := range problems {
		problems[i].Location = cmp.Or(names[problem.Location], strings.TrimPrefix(problem.Location, "parameters."))
	}
	return &fault.Error{Code: known.Code, Message: known.Message, Problems: problems}
}
