// Package blocks holds resource blocks, and runs the steps of one operation.
package blocks

import (
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/capi"
	"cmpd/internal/capi/rest"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/processors"
)

// The operations that cmpd knows by name.
const (
	CreateStack = "CreateStack"
	UpdateStack = "UpdateStack"
	DeleteStack = "DeleteStack"
)

// The operations that cmpd runs with the Terraform step of another, or with no step. No block has its own.
const (
	CheckDrift     = "CheckDrift"
	ImportStack    = "ImportStack"
	AbandonStack   = "AbandonStack"
	ImportResource = "ImportResource"
	MoveResource   = "MoveResource"
	ForgetResource = "ForgetResource"
	RestoreState   = "RestoreState"
)

var (
	standard = []string{CreateStack, UpdateStack, DeleteStack}
	reserved = []string{
		CheckDrift, ImportStack, AbandonStack, ImportResource, MoveResource, ForgetResource, RestoreState,
	}
)

// StepType says what a step calls.
type StepType string

// The types of step.
const (
	cloudAPI      StepType = "cloud_api"
	scriptStep    StepType = "script"
	operationStep StepType = "operation"
)

// Block says what each operation on a stack does.
type Block struct {
	defs.Header
	Class      string      `json:"class,omitempty" doc:"The CI class that it is for: that of its datacenters, if a credential mapping names it."`
	Interfaces []Interface `json:"interfaces"`
}

// Interface is a group of operations.
type Interface struct {
	Name       string      `json:"name"`
	Operations []Operation `json:"operations"`
}

// Operation is steps that run in order.
type Operation struct {
	Name        string               `json:"name"`
	Description string               `json:"description,omitempty"`
	Parameters  []OperationParameter `json:"parameters,omitempty" doc:"What an order, or a step that calls it, may give."`
	Set         map[string]any       `json:"set,omitempty" doc:"Values that an order of it gives the stack's variables, which keep them."`
	Steps       []Step               `json:"steps"`
	Outputs     map[string]any       `json:"outputs,omitempty" doc:"What a step that calls it gets, with expressions."`

	ResourceTypes []string `json:"resource_types,omitempty" doc:"It is offered only on the stacks that have a CI of one of these, such as aws_instance."`
}

// Step is one call of a CAPI method, a script or another operation.
type Step struct {
	Name string   `json:"name"`
	Type StepType `json:"type,omitempty" enum:"cloud_api,script,operation"`
	capi.Key
	Script             string         `json:"script,omitempty"`
	Block              string         `json:"block,omitempty"`
	Operation          string         `json:"operation,omitempty"`
	Condition          string         `json:"condition,omitempty" doc:"JavaScript with expressions in it. Empty is true."`
	Parameters         map[string]any `json:"parameters,omitempty"`
	ResponseProcessors []string       `json:"response_processors,omitempty"`
	ReadOnly           bool           `json:"read_only,omitempty" doc:"It changes nothing, so it runs in previews and drift checks too."`
	Undo               *Step          `json:"undo,omitempty" doc:"What takes this step back when a later one fails."`
	KeepAfterApply     bool           `json:"keep_after_apply,omitempty" doc:"Rules out the undo once a later Terraform step has succeeded."`
	Undoes             string         `json:"undoes,omitempty" doc:"A step of another operation that this one takes back. It runs only while that one stands."`
}

// Service keeps blocks and runs their operations.
type Service struct {
	Blocks defs.Table[*Block]
	APIs   *rest.Service

	pool    *pgxpool.Pool
	cmdb    *cmdb.Service
	scripts *processors.Service
	creds   *creds.Service
}

// New registers the kind ResourceBlock.
func New(pool *pgxpool.Pool, store *defs.Store, apis *rest.Service, cis *cmdb.Service,
	scripts *processors.Service, credentials *creds.Service,
) *Service {
	s := &Service{APIs: apis, pool: pool, cmdb: cis, scripts: scripts, creds: credentials}
	s.Blocks = defs.Register(store, defs.Kind[*Block]{
		Name: "ResourceBlock", Plural: "resource-blocks", Write: auth.Design,
		Prepare: prepare, Check: s.check, Overlay: overlay,
	})
	credentials.CheckBlock, apis.CheckCallers = s.checkMapped, s.checkAPICallers
	return s
}

func prepare(_ *defs.Checker, block, previous *Block) {
	if block.Class == "" && previous != nil {
		block.Class = previous.Class
	}
	block.Class = cmdb.FullName(block.Class)
	for _, iface := range block.Interfaces {
		for _, operation := range iface.Operations {
			for i := range operation.Steps {
				operation.Steps[i].fillType()
			}
		}
	}
}

func (step *Step) fillType() {
	switch {
	case step.Type != "":
	case step.Script != "":
		step.Type = scriptStep
	case step.Block != "" || step.Operation != "":
		step.Type = operationStep
	default:
		step.Type = cloudAPI
	}
	if step.Undo != nil {
		step.Undo.fillType()
	}
}

// overlay adds the shipped operations that an admin's block does not name.
func overlay(block, shipped *Block) {
	for _, iface := range shipped.Interfaces {
		for _, operation := range iface.Operations {
			if block.find(operation.Name) != nil {
				continue
			}
			i := slices.IndexFunc(block.Interfaces, func(own Interface) bool { return own.Name == iface.Name })
			if i < 0 {
				i, block.Interfaces = len(block.Interfaces), append(block.Interfaces, Interface{Name: iface.Name})
			}
			block.Interfaces[i].Operations = append(block.Interfaces[i].Operations, operation)
		}
	}
}

func (b *Block) find(name string) *Operation {
	for _, iface := range b.Interfaces {
		for i := range iface.Operations {
			if iface.Operations[i].Name == name {
				return &iface.Operations[i]
			}
		}
	}
	return nil
}

// noOperationError is the error for an operation that the block does not have.
// It suggests one of the block's, or of also.
func (b *Block) noOperationError(name string, also []string) error {
	for _, operation := range b.operations() {
		if !slices.Contains(also, operation.Name) {
			also = append(also, operation.Name)
		}
	}
	return fmt.Errorf("the block %s has no operation %q%s", b.Name, name, fault.Suggest(name, also))
}

// operations gives each operation, with its place in the definition.
func (b *Block) operations() iter.Seq2[string, *Operation] {
	return func(yield func(string, *Operation) bool) {
		for i, iface := range b.Interfaces {
			for j := range iface.Operations {
				if !yield(fmt.Sprintf("interfaces[%d].operations[%d]", i, j), &iface.Operations[j]) {
					return
				}
			}
		}
	}
}

// hasStep reports whether any step or undo of the block matches.
func (b *Block) hasStep(matches func(Step) bool) bool {
	for _, operation := range b.operations() {
		if slices.ContainsFunc(operation.Steps, func(step Step) bool {
			return matches(step) || step.Undo != nil && matches(*step.Undo)
		}) {
			return true
		}
	}
	return false
}
