package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfquery"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
)

// query makes the lists. What the engine prints has secrets, so it stays out of the run's stream.
func (t *task) query(ctx context.Context) (executor.Result, error) {
	sensitive, err := t.sensitive(ctx)
	if err != nil {
		return executor.Result{}, err
	}
	if err := t.writeQuery(); err != nil {
		return executor.Result{}, fmt.Errorf("filling the work folder: %w", err)
	}
	outcomes := map[string]driver.Listed{}
	// The engine begins no list while it refuses one, so it is started again without those.
	for lists := t.Query.Lists; len(lists) > 0 && ctx.Err() == nil; {
		printed, exit := t.run.Capture(t.run.Folder, t.command(), tfcli.LaunchPlain(ctx, t.root(), "query", "-json"))
		output := tfquery.Read(printed, sensitive)
		var blameless []driver.QueryList
		for _, list := range lists {
			outcomes[list.Type] = output.Outcome(list, lists, exit)
			if !output.Blames(list, lists) {
				blameless = append(blameless, list)
			} else if err := os.Remove(filepath.Join(t.root(), tfquery.FileName(list.Type))); err != nil {
				return executor.Result{}, err
			}
		}
		if output.Began || len(blameless) == len(lists) {
			break
		}
		lists = blameless
	}
	encoded, err := jsonval.Marshal(outcomes)
	return executor.Result{Artifacts: map[string][]byte{tfspec.Lists: encoded}}, errors.Join(err, ctx.Err())
}

func (t *task) writeQuery() error {
	// The module is there if the provider's schema has just been asked for.
	if !fsutil.Exists(t.root()) {
		if err := t.writeModule(); err != nil {
			return err
		}
	}
	for _, list := range t.Query.Lists {
		text := tfquery.File(list, t.Query.Lists, t.Query.Provider)
		if err := fsutil.Write(filepath.Join(t.root(), tfquery.FileName(list.Type)), []byte(text)); err != nil {
			return err
		}
	}
	if err := t.writeState(); err != nil {
		return err
	}
	return t.chooseKeys()
}
