package blocks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// scope is the place in a sequence from which expressions look.
type scope struct {
	*operationRun
	// call is the operation that they are written in.
	call *node
	// before is the position of the first step whose response they can't read.
	before int
	// lenient is set for what a destroy or a preview can't skip, such as Terraform.
	// It reads an undone response, and null for none.
	lenient bool
	// undoing are the calls that the step takes back, whose responses come before any other.
	undoing []string
}

func (r *operationRun) scopeOf(n *node) scope {
	return scope{
		operationRun: r, call: n.parent, before: n.position,
		lenient: (r.Sequence.name == DeleteStack || r.Narrow) && n.stateful(),
	}
}

// Resolve gives an expression its value for this order.
func (s scope) Resolve(ctx context.Context, ref expr.Reference) (any, error) {
	r := s.operationRun
	switch ref.Form {
	case expr.Parameter:
		parameters, err := r.parametersIn(ctx, s.call)
		if err != nil {
			return nil, err
		}
		return expr.Follow(parameters, ref.Path)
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
		return s.stepOutput(ctx, ref)
	}
	return s.operationOutput(ctx, ref)
}

func (r *operationRun) lookUp(ctx context.Context, ref expr.Reference) (any, error) {
	conditions := make([][]cmdb.Condition, len(ref.Args))
	described := make([]string, len(ref.Args))
	for i, arg := range ref.Args {
		if seal.HasSecret(arg.Value) {
			return nil, fmt.Errorf("%s is a secret, which no record holds", arg.Name)
		}
		conditions[i] = []cmdb.Condition{{Field: arg.Name, Value: jsonval.Text(arg.Value)}}
		described[i] = fmt.Sprintf("%s = %q", arg.Name, jsonval.Text(arg.Value))
	}
	records, err := r.service.cmdb.Search(ctx, r.service.pool, cmdb.Search{
		Table: ref.Name, AllOf: conditions, Limit: 2, Caller: auth.Server, OnlyOffered: true,
	})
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

func (r *operationRun) column(ctx context.Context, record cmdb.Record, path []string) (any, error) {
	record, path, err := cmdb.Walk(ctx, r.service.pool, record, path)
	if err != nil {
		return nil, err
	}
	return expr.Follow(record, path)
}

func (r *operationRun) stackItem(ctx context.Context, ref expr.Reference) (any, error) {
	ci, err := cmdb.InStack(ctx, r.service.pool, r.Ledger.Subject().StackID, ref.Name)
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
func (r *operationRun) nodeCredential(ctx context.Context, name string) (any, error) {
	if name == "" {
		return "", nil
	}
	credential, err := r.service.creds.Read(ctx, r.service.pool, name)
	if err != nil {
		return nil, err
	}
	credential.AddSecrets(r.Redactor)
	return credential.NodeHandles(), nil
}

func (r *operationRun) cloudCredential(field string) (any, error) {
	if r.Credential == nil {
		return nil, errors.New("the account has no credential")
	}
	handles := r.Credential.Handles()
	if handles[field] == nil {
		return nil, fmt.Errorf("the credential %s has no field %q%s",
			r.Credential.Name, field, fault.Suggest(field, defs.Keys(handles)))
	}
	return handles[field], nil
}
