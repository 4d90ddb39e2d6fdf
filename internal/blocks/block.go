// Package blocks holds resource blocks, and runs the steps of one operation.
package blocks

import (
	"context"
	"slices"

	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/processors"

	"github.com/jackc/pgx/v5/pgxpool"
)

// The operations that cmpd knows by name.
const (
	CreateStack = "CreateStack"
	UpdateStack = "UpdateStack"
	DeleteStack = "DeleteStack"
)

const cloudAPI = "cloud_api"

// Block says what each operation on a stack does.
type Block struct {
	defs.Header
	Class      string      `json:"class" doc:"The CI class of its datacenters."`
	Interfaces []Interface `json:"interfaces"`
}

// Interface is a group of operations.
type Interface struct {
	Name       string      `json:"name"`
	Operations []Operation `json:"operations"`
}

// Operation is steps that run in order.
type Operation struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
}

// Step is one call of a CAPI method.
type Step struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty" enum:"cloud_api"`
	capi.Key
	Condition          string         `json:"condition,omitempty" doc:"JavaScript with expressions in it. Empty is true."`
	Parameters         map[string]any `json:"parameters,omitempty"`
	ResponseProcessors []string       `json:"response_processors,omitempty"`
}

// Service keeps blocks and runs their operations.
type Service struct {
	Blocks  defs.Table[*Block]
	Methods capi.Registry

	pool    *pgxpool.Pool
	cmdb    *cmdb.Service
	scripts *processors.Service
	creds   *creds.Service
}

// New registers the kind ResourceBlock.
func New(pool *pgxpool.Pool, store *defs.Store, methods capi.Registry, cis *cmdb.Service,
	scripts *processors.Service, credentials *creds.Service,
) *Service {
	s := &Service{Methods: methods, pool: pool, cmdb: cis, scripts: scripts, creds: credentials}
	s.Blocks = defs.Register(store, defs.Kind[*Block]{
		Name: "ResourceBlock", Plural: "resource-blocks", Prepare: prepare, Check: s.check, Overlay: overlay,
	})
	credentials.CheckBlock = func(ctx context.Context, c *defs.Checker, location, name string) {
		s.Blocks.Use(ctx, c, location, name)
	}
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
				if operation.Steps[i].Type == "" {
					operation.Steps[i].Type = cloudAPI
				}
			}
		}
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

// Steps gives the steps of an operation. Where a block has no UpdateStack, that is the Terraform step of CreateStack.
func (s *Service) Steps(block *Block, name string) ([]Step, error) {
	if operation := block.find(name); operation != nil {
		return operation.Steps, nil
	}
	if create := block.find(CreateStack); create != nil && name == UpdateStack {
		return slices.DeleteFunc(slices.Clone(create.Steps), func(step Step) bool {
			method, _, _ := s.Methods.Find(step.Key)
			return !method.Stateful
		}), nil
	}
	var known []string
	if block.find(CreateStack) != nil {
		known = []string{UpdateStack}
	}
	for _, iface := range block.Interfaces {
		for _, operation := range iface.Operations {
			if operation.Name != UpdateStack {
				known = append(known, operation.Name)
			}
		}
	}
	return nil, fault.At("operation", "the block %s has no operation %q%s", block.Name, name, fault.Suggest(name, known))
}
