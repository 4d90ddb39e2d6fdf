package blocks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/expr"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/seal"
)

// Resolve gives an expression its value for this order.
func (r *run) Resolve(ctx context.Context, ref expr.Reference) (any, error) {
	switch ref.Form {
	case expr.Parameter:
		return expr.Follow(r.Parameters, ref.Path)
	case expr.OrderContext:
		return expr.Follow(r.Context, ref.Path)
	case expr.RandomNumber:
		return r.RandomNumber, nil
	case expr.Lookup:
		return r.lookUp(ctx, ref)
	case expr.StackItem:
		return r.stackItem(ctx, ref)
	case expr.ScriptCall:
		args := make([]any, len(ref.Args))
		for i, arg := range ref.Args {
			args[i] = arg.Value
		}
		return r.scripts.CallInclude(ctx, ref.Name, ref.Member, args)
	case expr.CloudScript:
		return r.scripts.EvaluateTemplate(ctx, ref.Name)
	case expr.NodeCredential:
		return r.nodeCredential(ctx, ref.Name)
	case expr.CloudCredential:
		return r.cloudCredential(ref.Name)
	case expr.StepOutput:
		return r.stepOutput(ref)
	}
	return nil, fmt.Errorf("no step of this order has run the operation %s", ref.Name)
}

func (r *run) lookUp(ctx context.Context, ref expr.Reference) (any, error) {
	conditions := make([][]cmdb.Condition, len(ref.Args))
	described := make([]string, len(ref.Args))
	for i, arg := range ref.Args {
		if seal.HasSecret(arg.Value) {
			return nil, fmt.Errorf("%s is a secret, which no record holds", arg.Name)
		}
		conditions[i] = []cmdb.Condition{{Field: arg.Name, Value: jsonval.Text(arg.Value)}}
		described[i] = fmt.Sprintf("%s = %q", arg.Name, jsonval.Text(arg.Value))
	}
	records, err := r.service.cmdb.Search(ctx, r.service.pool, cmdb.Search{Table: ref.Name, AllOf: conditions, Limit: 2})
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, fmt.Errorf("no record of %s has %s", ref.Name, strings.Join(described, " and "))
	case len(records) > 1:
		return nil, fmt.Errorf("several records of %s have %s", ref.Name, strings.Join(described, " and "))
	case len(ref.Path) == 0:
		return records[0]["sys_id"], nil
	}
	return r.column(ctx, records[0], ref.Path)
}

func (r *run) column(ctx context.Context, record cmdb.Record, path []string) (any, error) {
	record, path, err := cmdb.Walk(ctx, r.service.pool, record, path)
	if err != nil {
		return nil, err
	}
	return expr.Follow(record, path)
}

func (r *run) stackItem(ctx context.Context, ref expr.Reference) (any, error) {
	ci, err := cmdb.InStack(ctx, r.service.pool, r.Ledger.Claim().StackID, ref.Name)
	switch {
	case err != nil:
		return nil, err
	case ref.Path[0] == "attributes":
		return r.column(ctx, ci.Record(), ref.Path[1:])
	case ci.Attributes["tainted"] == true:
		return "error", nil
	}
	return "active", nil
}

// nodeCredential is empty for an empty name, as that of a config provider with no credential.
func (r *run) nodeCredential(ctx context.Context, name string) (any, error) {
	if name == "" {
		return "", nil
	}
	credential, err := r.service.creds.Credentials.Get(ctx, r.service.pool, name)
	if err != nil {
		return nil, err
	}
	credential.AddSecrets(r.Redactor)
	return credential.Handles(), nil
}

func (r *run) cloudCredential(field string) (any, error) {
	if r.Credential == nil {
		return nil, errors.New("the account has no credential")
	}
	handles := r.Credential.Handles()
	if handles[field] == nil {
		return nil, fmt.Errorf("the credential %s has no field %q%s", r.Credential.Name, field, fault.Suggest(field, defs.Keys(handles)))
	}
	return handles[field], nil
}

func (r *run) stepOutput(ref expr.Reference) (any, error) {
	for _, record := range slices.Backward(r.records) {
		if record.Called && record.Interface == ref.Name && record.Method == ref.Member {
			return expr.Follow(record.Response, ref.Path)
		}
	}
	return nil, fmt.Errorf("no earlier step has called %s of %s", ref.Member, ref.Name)
}
