package orders

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// MaxImportedState is in bytes.
const MaxImportedState = 64 << 20

// ImportRequest takes over, as a new stack, resources that exist already.
type ImportRequest struct {
	CreateRequest
	State        any    `json:"state,omitempty" doc:"For Terraform and OpenTofu: the state file, as JSON or as text."`
	Existing     string `json:"existing,omitempty" doc:"For CloudFormation, the stack's name in AWS; for an enterprise config provider, the workspace's. Left out, it is the same as here."`
	AllowChanges bool   `json:"allow_changes,omitempty" doc:"Adopts it even if the plan shows changes. They are not applied."`

	FormerBackend *driver.Backend `json:"former_backend,omitempty" doc:"Where the state was kept. A template that reads it there then gets this stack's outputs."`
}

// Import orders a stack whose resources exist already.
func (s *Service) Import(ctx context.Context, by Submission, request ImportRequest) (*Order, error) {
	if err := by.Caller.RequireTo(auth.OperateAll, "import a stack"); err != nil {
		return nil, err
	}
	return s.submit(ctx, by, request, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			return draft{}, fault.At("from_preview",
				"an import's preview has its state already: give this to POST /orders")
		}
		d, err := s.draftStack(ctx, tx, by, request.CreateRequest, blocks.ImportStack)
		if err != nil {
			return d, err
		}
		if request.FormerBackend != nil {
			if err := s.Stacks.SetFormerBackend(ctx, tx, d.stack, d.inputs.Item, *request.FormerBackend); err != nil {
				return d, err
			}
		}
		d.task.AllowChanges = request.AllowChanges
		notByName := s.Drivers.Require(d.stack.Engine, d.stack.Service, driver.ImportByName)
		switch {
		case request.Existing != "" && notByName != nil:
			return d, fault.At("existing", "%s", notByName)
		case request.Existing != "" && request.State != nil:
			return d, fault.At("state", "give either state or existing")
		case request.State == nil && notByName == nil:
			d.task.Existing = cmp.Or(request.Existing, request.Stack)
			return d, nil
		case request.State == nil:
			return d, fault.WithCommand(fault.At("state", "this is required: give the state file"), "add --state FILE")
		}
		data := textfile.Clean([]byte(jsonval.Text(request.State)))
		if len(data) > MaxImportedState {
			return d, fault.New(fault.TooLarge, "the state is larger than %d MB", MaxImportedState>>20)
		}
		d.task.State = string(data)
		return d, s.checkImportedState(ctx, tx, d.stack, data)
	})
}

// ImportStoppers are the actions in its plan that make an import fail, unless it allows changes.
var ImportStoppers = []driver.Action{driver.Create, driver.Update, driver.Replace, driver.Delete}

func (s *Service) checkImportedState(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, data []byte) error {
	if stack.Service != "" {
		return fault.WithCommand(fault.At("state", "the item's stacks run in %s: name a workspace there instead",
			stack.Service), "give --existing WORKSPACE")
	}
	importer, err := driver.With[driver.StateImporter](s.Drivers, stack.Engine, driver.ImportState)
	if err != nil {
		return fault.At("state", "%s", err)
	}
	snapshot, err := importer.InspectImport(data)
	if err != nil {
		return fault.At("state", "%s", err)
	}
	_, err = s.Stacks.FormerHolders(ctx, tx, stack.ID, snapshot)
	return err
}
