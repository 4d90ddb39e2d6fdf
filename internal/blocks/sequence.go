package blocks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// maxSteps bounds a sequence, which calls within calls could make grow exponentially.
const maxSteps = 200

// separator joins the name of a step that calls an operation to the names of that one's steps.
const separator = "/"

// library is all that a step can call.
type library struct {
	methods capi.Registry
	blocks  map[string]*Block
}

func (s *Service) library(ctx context.Context, db postgres.DB) (library, error) {
	methods, err := s.APIs.Methods(ctx, db)
	if err != nil {
		return library{}, err
	}
	all, err := s.Blocks.List(ctx, db)
	lib := library{methods: methods, blocks: map[string]*Block{}}
	for _, block := range all {
		lib.blocks[block.Name] = block
	}
	return lib, err
}

// callee gives the operation that a step calls. Its error is about the step's field of that name.
func (lib library) callee(step Step) (operation *Operation, field string, err error) {
	block := lib.blocks[step.Block]
	if block == nil {
		return nil, "block", fmt.Errorf("there is no ResourceBlock %q%s",
			step.Block, fault.Suggest(step.Block, defs.Keys(lib.blocks)))
	}
	if operation = block.find(step.Operation); operation == nil {
		return nil, "operation", block.noOperationError(step.Operation, nil)
	}
	return operation, "", nil
}

// Sequence is an operation with every call of another spelt out.
type Sequence struct {
	name string
	root *node
	// nodes are in the order in which they start.
	nodes []*node
}

// node is one step of a sequence, or its root.
type node struct {
	Step
	// path is its name on the order, and owner the block that it is written in.
	path, owner string
	position    int
	parent      *node
	method      capi.Method
	undo        *node
	// callee and children are set for the root, and for a step that calls an operation.
	callee   *Operation
	children []*node
}

// prefix starts the path of each step inside a node.
func (n *node) prefix() string {
	if n.parent == nil {
		return ""
	}
	return n.path + separator
}

// stateful reports whether a node is a Terraform step, or has one inside.
func (n *node) stateful() bool {
	return n.method.Stateful || slices.ContainsFunc(n.children, (*node).stateful)
}

// isReadOnly reports whether a node is marked read_only, or is inside a call that is.
func (n *node) isReadOnly() bool { return n.ReadOnly || n.parent != nil && n.parent.isReadOnly() }

// comesBeforeEngine reports whether a Terraform step follows a node.
func (p *Sequence) comesBeforeEngine(n *node) bool {
	return slices.ContainsFunc(p.nodes[n.position:], func(later *node) bool { return later.method.Stateful })
}

// Stateful reports whether the sequence has a Terraform step.
func (p *Sequence) Stateful() bool { return p.root.stateful() }

// Operation gives the operation that the sequence is of.
func (p *Sequence) Operation() *Operation { return p.root.callee }

// Sequence spells out an operation. Where a block has no UpdateStack, that is the Terraform step of CreateStack.
func (s *Service) Sequence(ctx context.Context, db postgres.DB, block *Block, name string) (*Sequence, error) {
	operation, create := block.find(name), block.find(CreateStack)
	implied := operation == nil && name == UpdateStack
	if implied {
		operation = create
	}
	if operation == nil {
		var also []string
		if create != nil {
			also = []string{UpdateStack, CheckDrift}
		}
		return nil, fault.At("operation", "%s", block.noOperationError(name, also))
	}
	lib, err := s.library(ctx, db)
	if err != nil {
		return nil, err
	}
	root, err := lib.expand(block.Name, operation)
	if err != nil {
		return nil, fault.New(fault.Conflict, "%s of the block %s can't run: %s", name, block.Name, err)
	}
	sequence := &Sequence{name: name, root: root}
	sequence.add(root, implied)
	return sequence, nil
}

func (p *Sequence) add(parent *node, statefulOnly bool) {
	if statefulOnly {
		parent.children = slices.DeleteFunc(parent.children, func(n *node) bool { return !n.stateful() })
	}
	for _, n := range parent.children {
		n.position, p.nodes = len(p.nodes), append(p.nodes, n)
		if n.undo != nil {
			n.undo.position = n.position
		}
		p.add(n, statefulOnly)
	}
}

func (lib library) expand(block string, operation *Operation) (*node, error) {
	root := &node{Step: Step{Block: block, Operation: operation.Name}, callee: operation}
	return root, (&expansion{library: lib}).fill(root, nil)
}

type expansion struct {
	library
	count int
}

func (e *expansion) fill(parent *node, callers []string) error {
	name := parent.Block + "." + parent.Operation
	if slices.Contains(callers, name) {
		return fmt.Errorf("the calls go round in a circle: %s", strings.Join(append(callers, name), " calls "))
	}
	for _, step := range parent.callee.Steps {
		e.count++
		if e.count > maxSteps {
			return fmt.Errorf("with the operations that it calls, it has more than %d steps", maxSteps)
		}
		n, err := e.node(parent, step)
		if err != nil {
			return err
		}
		if step.Undo != nil {
			if n.undo, err = e.node(parent, *step.Undo); err != nil {
				return err
			}
		}
		if n.callee != nil {
			if err := e.fill(n, append(callers, name)); err != nil {
				return err
			}
		}
		parent.children = append(parent.children, n)
	}
	return nil
}

func (lib library) node(parent *node, step Step) (n *node, err error) {
	n = &node{Step: step, path: parent.prefix() + step.Name, owner: parent.Block, parent: parent}
	switch step.Type {
	case operationStep:
		n.callee, _, err = lib.callee(step)
	case scriptStep:
		n.method = capi.Method{Key: capi.Key{Interface: capi.ScriptInterface, Method: step.Script}, ReadOnly: true}
	default:
		n.method, _, err = lib.methods.Find(step.Key)
	}
	if err != nil {
		err = fmt.Errorf("step %s: %w", n.path, err)
	}
	return n, err
}

func (n *node) pending() StepReport {
	report := StepReport{Name: n.path, Type: n.Type, Key: n.method.Key, Owner: n.owner, Status: Pending}
	if n.callee != nil {
		report.Block, report.Operation = n.Block, n.Operation
	}
	return report
}
