package stacks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// stored gives an order's task and, if it has them yet, its inputs.
func (s *Service) stored(ctx context.Context, db postgres.DB, id string) (t task, inputs *catalog.Inputs, err error) {
	var sealedTask, sealedInputs []byte
	err = db.QueryRow(ctx, `SELECT sealed_request, sealed_inputs FROM orders WHERE id = $1`, id).Scan(&sealedTask, &sealedInputs)
	err = errors.Join(err, s.Key.OpenJSON("request "+id, sealedTask, &t), s.Key.OpenJSON("inputs "+id, sealedInputs, &inputs))
	return t, inputs, err
}

// inputsOf gives the inputs of a revision or, for 0, those that the stack's state was last made from.
func (s *Service) inputsOf(ctx context.Context, db postgres.DB, stack *Stack, revision int) (inputs catalog.Inputs, err error) {
	var id string
	var sealed []byte
	if revision == 0 {
		err = db.QueryRow(ctx, `
			SELECT id, sealed_inputs FROM orders o
			WHERE stack_id = $1 AND sealed_inputs IS NOT NULL AND NOT read_only
			  AND (status = $2 OR operation IN ($3, $4) OR EXISTS (SELECT FROM states WHERE order_id = o.id AND NOT set_aside))
			ORDER BY number DESC LIMIT 1`, stack.ID, Succeeded, blocks.CreateStack, blocks.ImportStack).Scan(&id, &sealed)
	} else if err = stack.checkRevision("revision", revision); err == nil {
		err = db.QueryRow(ctx, `SELECT id, sealed_inputs FROM revisions r JOIN orders ON id = order_id WHERE r.stack_id = $1 AND r.number = $2`,
			stack.ID, revision).Scan(&id, &sealed)
	}
	return inputs, cmp.Or(err, s.Key.OpenJSON("inputs "+id, sealed, &inputs))
}

// revise lays a task over the stack's inputs. It also gives warnings.
func (s *Service) revise(ctx context.Context, db postgres.DB, stack *Stack, access creds.Access, plan *blocks.Sequence, t task,
) (*catalog.Inputs, []string, error) {
	base, err := s.inputsOf(ctx, db, stack, t.Revision)
	// No rule that the item has gained since may stand in the way of a destroy, or of a look at what was deployed.
	if err != nil || operationNamed(t.Operation).narrow || t.Operation == blocks.DeleteStack && t.IsEmpty() {
		return &base, nil, err
	}
	var problems fault.Problems
	change := t.Change
	if isFurther(t.Operation) {
		if change.Parameters, err = s.applyForm(ctx, db, &problems, &base, plan, t.Change); err != nil {
			return nil, nil, err
		}
	}
	if t.Revision != 0 && base.TemplateVersion != stack.TemplateVersion && !t.Caller.Can(auth.OperateAll) {
		// Asked for by its name, the version is held to the item's pin.
		change.TemplateVersion, base.TemplateVersion = base.TemplateVersion, stack.TemplateVersion
	}
	links := base.Links
	if plan.Stateful() {
		links, err = s.relink(ctx, db, &problems, base, &change)
	}
	if err = cmp.Or(err, problems.Err("the order is not valid")); err != nil {
		return nil, nil, err
	}
	var lastEngine string
	if err := db.QueryRow(ctx, `SELECT coalesce(max(engine_version), '') FROM revisions WHERE stack_id = $1 AND number = $2`,
		stack.ID, stack.Revision).Scan(&lastEngine); err != nil {
		return nil, nil, err
	}
	inputs, warnings, err := s.Catalog.Revise(ctx, db, base, access, change, lastEngine)
	maps.DeleteFunc(links, func(name string, _ catalog.Link) bool {
		_, kept := inputs.Values[name]
		return !kept
	})
	inputs.Links = links
	return &inputs, warnings, err
}

// applyForm checks the parameters of a further operation, and puts what it sets into the inputs. It gives the
// parameters that are the stack's variables, which the item's rules still have to pass.
func (s *Service) applyForm(ctx context.Context, db postgres.DB, problems *fault.Problems, inputs *catalog.Inputs, plan *blocks.Sequence,
	change catalog.Change,
) (map[string]any, error) {
	operation, parameters := plan.Operation(), change.Parameters
	if !plan.Stateful() && (change.TemplateVersion != "" || len(change.Unset) > 0) {
		return nil, fault.At("operation", "%s has no Terraform step, so it takes only its own parameters", operation.Name)
	}
	if lacking, err := s.lacks(ctx, db, *inputs, operation); err != nil {
		return nil, err
	} else if lacking != "" {
		return nil, fault.At("operation", "%s sets the variable %s, which the stack's template does not have", operation.Name, lacking)
	}
	arguments, variables := operation.Arguments(problems, parameters), map[string]any{}
	for name, value := range parameters {
		if _, isArgument := arguments[name]; !isArgument && plan.Stateful() {
			variables[name] = value
		} else if !isArgument {
			problems.Add("parameters."+name, "%s has no such parameter%s", operation.Name, fault.Suggest(name, defs.Keys(arguments)))
		}
	}
	for _, parameter := range operation.Parameters {
		if value := arguments[parameter.Name]; parameter.Sets != "" && value != nil {
			variables[parameter.Sets] = seal.Reveal(value)
			delete(inputs.Links, parameter.Sets)
		}
	}
	for name, value := range operation.Set {
		inputs.Values[name] = value
		delete(inputs.Links, name)
	}
	return variables, nil
}

// lacks names a variable that the operation sets, and the template does not have.
func (s *Service) lacks(ctx context.Context, db postgres.DB, inputs catalog.Inputs, operation *blocks.Operation) (string, error) {
	template, err := s.Catalog.Template(ctx, db, inputs)
	if err != nil {
		return "", err
	}
	names := slices.DeleteFunc(operation.Variables(), func(name string) bool { return template.Variable(name) != nil })
	return append(names, "")[0], nil
}

// Form gives the form of an update, filled in with the stack's values. The change has what was chosen so far.
func (s *Service) Form(ctx context.Context, caller auth.Caller, idOrName string, change catalog.Change) (*catalog.Schema, error) {
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	} else if err := stack.requireOperates(caller); err != nil {
		return nil, err
	} else if stack.EndedAt != nil {
		return nil, stack.hasEnded()
	}
	redactor := &seal.Redactor{}
	access, errAccess := s.access(ctx, s.Pool, stack)
	inputs, err := s.inputsOf(ctx, s.Pool, stack, 0)
	if err = cmp.Or(errAccess, err, s.recallSecrets(ctx, stack.ID, redactor)); err != nil {
		return nil, err
	}
	change.Caller = caller
	return s.Catalog.UpdateForm(ctx, s.Pool, inputs, access, change, redactor)
}

// Offered is a further operation that can be ordered on a stack.
type Offered struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Form        any    `json:"form" doc:"Its parameters, as JSON Schema."`
}

// Operations lists the further operations of a stack's block, but for those that set a variable which its template lacks.
func (s *Service) Operations(ctx context.Context, caller auth.Caller, idOrName string) ([]Offered, error) {
	offered := []Offered{}
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err != nil || stack.EndedAt != nil {
		return offered, err
	}
	access, err := s.access(ctx, s.Pool, stack)
	if err != nil {
		return nil, err
	}
	block, errBlock := s.Blocks.Blocks.Get(ctx, s.Pool, access.Mapping.Block)
	inputs, err := s.inputsOf(ctx, s.Pool, stack, 0)
	if err = cmp.Or(errBlock, err); err != nil {
		return nil, err
	}
	for _, operation := range block.Further() {
		if lacking, err := s.lacks(ctx, s.Pool, inputs, operation); err != nil {
			return nil, err
		} else if lacking == "" {
			offered = append(offered, Offered{operation.Name, operation.Description, catalog.OperationForm(operation)})
		}
	}
	return offered, nil
}

// access reads the stack's account as it is today, which must still be the one that holds its resources.
func (s *Service) access(ctx context.Context, db postgres.DB, stack *Stack) (creds.Access, error) {
	access, err := s.Creds.Access(ctx, db, stack.Account, stack.Location)
	if err == nil && access.Account.AccountID != stack.AccountID {
		err = fault.New(fault.Conflict, "the stack is in the account id %s, and the account %s now has %s",
			stack.AccountID, stack.Account, access.Account.AccountID)
	}
	return access, err
}

func (s *Service) steps(ctx context.Context, db postgres.DB, access creds.Access, t task) (*blocks.Block, *blocks.Sequence, error) {
	block, err := s.Blocks.Blocks.Get(ctx, db, access.Mapping.Block)
	if err != nil {
		return nil, nil, err
	}
	op := operationNamed(t.Operation)
	plan, err := s.Blocks.Sequence(ctx, db, block, op.steps)
	if err == nil && (op.narrow || t.Preview) && !plan.Stateful() {
		err = fault.At("operation", "this needs a Terraform step, and %s of the block %s has none", op.steps, block.Name)
	}
	return block, plan, err
}
