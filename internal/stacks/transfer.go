package stacks

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/tarball"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"

	"github.com/jackc/pgx/v5"
)

// ImportRequest adopts a state file as a new stack.
type ImportRequest struct {
	CreateRequest
	State        any  `json:"state" doc:"The state file, as JSON or as text."`
	AllowChanges bool `json:"allow_changes,omitempty" doc:"Adopts it even if the plan shows changes. They are not applied."`
}

// Import orders a stack whose resources exist already.
func (s *Service) Import(ctx context.Context, by Submission, request ImportRequest) (*Order, error) {
	if err := by.Caller.Require(auth.OperateAll); err != nil {
		return nil, err
	}
	data := textfile.Clean([]byte(jsonval.Text(request.State)))
	state, err := readImported(data)
	if err != nil {
		return nil, err
	}
	return s.submit(ctx, by, request, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			return draft{}, fault.At("from_preview", "an import's preview has its state already: give this to POST /orders")
		}
		d, err := s.draftStack(ctx, tx, by.Caller, request.CreateRequest, blocks.ImportStack)
		if err != nil {
			return d, err
		}
		d.task.State, d.task.AllowChanges = string(data), request.AllowChanges
		_, err = s.formerHolders(ctx, tx, d.stack.ID, state)
		return d, err
	})
}

func readImported(data []byte) (*tfstate.State, error) {
	const how = "give what `terraform state pull` prints"
	state, err := tfstate.Parse(data)
	if err == nil {
		return state, nil
	}
	switch value, _ := jsonval.Decode(data); {
	case strings.TrimSpace(string(data)) == "":
		return nil, fault.At("state", "this is empty: %s", how)
	case jsonval.At(value, "format_version") != nil:
		return nil, fault.At("state", "this is the output of `show -json`: %s", how)
	case jsonval.At(value, "backend") != nil:
		return nil, fault.At("state", "this only names a backend: %s", how)
	case jsonval.At(value, "encrypted_data") != nil:
		return nil, fault.At("state", "this state is encrypted: %s", how)
	}
	return nil, fault.At("state", "%s; %s", err, how)
}

// contentID matches the types whose id is made of their content, so that two resources may share one.
var contentID = regexp.MustCompile(`^(local|random|time|tls)_`)

// formerHolders gives the ids of the unmanaged stacks that have a resource of a state. A live one that has is an error.
// It looks at those whose state has the same origin, and at those in the same place that have a CI for one of its ids.
func (s *Service) formerHolders(ctx context.Context, db postgres.DB, stackID string, state *tfstate.State) (former []string, err error) {
	has, types, ids := map[[2]string]bool{}, []string{}, []string{}
	for _, object := range state.Objects() {
		has[[2]string{object.Type, cmp.Or(object.ID, object.Address)}] = object.Managed
		if object.Managed && object.ID != "" && !contentID.MatchString(object.Type) {
			types, ids = append(types, postgres.Text(object.Type)), append(ids, postgres.Text(object.ID))
		}
	}
	kin, err := selectStacks(ctx, db, `
		WHERE id <> $1 AND status <> $2 AND (id IN (SELECT stack_id FROM states WHERE lineage = $3)
			OR (account_id, location) = (SELECT account_id, location FROM stacks WHERE id = $1) AND id IN (
				SELECT stack_id FROM cis JOIN unnest($4::text[], $5::text[]) AS r(resource_type, resource_id) USING (resource_type, resource_id) WHERE NOT retired))`,
		stackID, Terminated, postgres.Text(state.Lineage), types, ids)
	for _, stack := range kin {
		theirs, err := s.parsedState(ctx, db, stack.ID, stack.fence)
		switch {
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(theirs.Objects(), func(o tfstate.Object) bool { return o.Managed && has[[2]string{o.Type, cmp.Or(o.ID, o.Address)}] }):
		case stack.EndedAt == nil:
			return nil, fault.New(fault.Conflict, "the stack %s has resources of this state already, and a destroy of either stack would remove them", stack.Name)
		default:
			former = append(former, stack.ID)
		}
	}
	return former, err
}

// inherit gives an imported stack the CIs that an abandoned one has kept for its resources.
func (l *ledger) inherit(ctx context.Context, tx pgx.Tx) error {
	state, err := tfstate.Parse([]byte(l.task.State))
	if err != nil {
		return err
	}
	former, err := l.formerHolders(ctx, tx, l.order.StackID, state)
	if former == nil {
		return err
	}
	return cmdb.HandOver(ctx, tx, former, l.order.StackID, processors.Resources(state.ForScripts(l.redactor)))
}

// Export gives a tar.gz of a folder in which the plain engine takes the stack over.
func (s *Service) Export(ctx context.Context, caller auth.Caller, idOrName string) ([]byte, error) {
	stack, state, err := s.currentState(ctx, caller, idOrName, (*Stack).requireState)
	if err != nil {
		return nil, err
	}
	var revision int
	var orderID, engineName, lockFile string
	var sealed []byte
	var recipe engine.Recipe
	err = s.Pool.QueryRow(ctx, `
		SELECT r.number, r.order_id, engine, lock_file, sealed_recipe FROM revisions r JOIN orders o ON o.id = r.order_id
		WHERE r.stack_id = $1 AND (o.status = $2 OR EXISTS (SELECT FROM states WHERE order_id = o.id AND NOT set_aside))
		ORDER BY r.number DESC LIMIT 1`, stack.ID, Succeeded).Scan(&revision, &orderID, &engineName, &lockFile, &sealed)
	if err = cmp.Or(err, s.Key.OpenJSON("recipe "+orderID, sealed, &recipe)); err != nil {
		return nil, err
	}
	inputs, err := s.inputsOf(ctx, s.Pool, stack, revision)
	if err != nil {
		return nil, err
	}
	template, err := s.Catalog.Template(ctx, s.Pool, inputs)
	if err = cmp.Or(err, os.MkdirAll(s.Scratch, 0o700)); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.Scratch, "export")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	root := filepath.Join(dir, template.Path)
	if err = s.Templates.Extract(ctx, template, dir); err == nil {
		_, err = s.Templates.Modules(template, engineName).Restore(ctx, filepath.Join(root, ".terraform", "modules"))
	}
	if err = cmp.Or(err, recipe.Write(root, engineName, lockFile, state, inputs.Values)); err != nil {
		return nil, err
	}
	archive, err := tarball.Pack(dir, func(string, fs.FileInfo) bool { return true })
	return archive, cmp.Or(err, audit.Record(ctx, s.Pool, caller, "export", "stack "+stack.Name+" "+stack.ID))
}
