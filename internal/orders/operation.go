package orders

import (
	"context"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Traits say how cmpd runs the orders of one operation.
type Traits struct {
	// Steps names the block's operation whose steps run. Narrow leaves out those with effects of their own.
	Steps  string
	Narrow bool
	// First and Last are set for the order that makes a stack, and for one that ends it.
	First, Last bool
	// Repairs is set for one that only brings the state up to date after a crash. It is no change of the stack.
	Repairs bool

	// fields are those of a request that it takes, and needs what its engine must be able to do.
	fields string
	needs  driver.Feature
}

// LeavesTemplateAlone reports whether it works on the state of a stack that exists, and applies none of its template.
func (t Traits) LeavesTemplateAlone() bool { return t.Narrow && !t.First }

const changeFields = "parameters unset template_version preview"

var builtIn = map[string]Traits{
	blocks.CreateStack: {Steps: blocks.CreateStack, First: true},
	blocks.ImportStack: {Steps: blocks.CreateStack, First: true, Narrow: true},
	blocks.UpdateStack: {Steps: blocks.UpdateStack,
		fields: changeFields + " based_on revision replace target promote_from item"},
	blocks.DeleteStack:    {Steps: blocks.DeleteStack, Last: true, fields: changeFields + " refresh force"},
	blocks.AbandonStack:   {Last: true, fields: "force"},
	blocks.CheckDrift:     {Steps: blocks.UpdateStack, Narrow: true, needs: driver.CheckDrift},
	blocks.MoveResource:   {Steps: blocks.UpdateStack, Narrow: true, fields: "address to", needs: driver.MoveResource},
	blocks.ForgetResource: {Steps: blocks.UpdateStack, Narrow: true, fields: "address", needs: driver.ForgetResource},
	blocks.ImportResource: {Steps: blocks.UpdateStack, Narrow: true, Repairs: true, needs: driver.ImportResource},
	blocks.RestoreState:   {Steps: blocks.UpdateStack, Narrow: true, Repairs: true, fields: "state_of"},
}

// TraitsOf gives those of an operation, which may be a block's own.
func TraitsOf(operation string) Traits {
	if traits, ok := builtIn[operation]; ok {
		return traits
	}
	return Traits{Steps: operation, fields: changeFields}
}

// IsFurther reports whether an operation is a block's own, which cmpd does not know by name.
func IsFurther(operation string) bool {
	_, known := builtIn[operation]
	return !known
}

// isJudged reports whether policies see orders of an operation. A drift check and a repair change nothing in the cloud.
func isJudged(operation string) bool {
	return operation != blocks.CheckDrift && !TraitsOf(operation).Repairs
}

// OperationNames lists the operations that policies see.
func (s *Service) OperationNames(ctx context.Context, db postgres.DB) ([]string, error) {
	all, err := s.Blocks.Blocks.List(ctx, db)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(defs.Keys(builtIn), func(name string) bool { return !isJudged(name) })
	for _, block := range all {
		for _, operation := range block.Further() {
			names = append(names, operation.Name)
		}
	}
	return names, nil
}

// Steps gives the block that runs the stacks of an account, and its steps for a task.
func (s *Service) Steps(
	ctx context.Context, db postgres.DB, access creds.Access, task Task,
) (*blocks.Block, *blocks.Sequence, error) {
	block, err := s.Blocks.Blocks.Get(ctx, db, access.Mapping.Block)
	if err != nil {
		return nil, nil, err
	}
	traits := TraitsOf(task.Operation)
	steps, err := s.Blocks.Sequence(ctx, db, block, traits.Steps)
	if err != nil {
		return nil, nil, err
	}
	if (traits.Narrow || task.Preview) && !steps.Stateful() {
		return nil, nil, fault.At("operation", "this needs a Terraform step, and %s of the block %s has none",
			traits.Steps, block.Name)
	}
	return block, steps, nil
}
