package machine

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/platform/durable"
)

// report says what has been prepared.
func (t *task) report(ctx context.Context) (result executor.Result, err error) {
	prepared := tfspec.Prepared{EngineVersion: t.binary.Version.String(), LockFile: t.prepared.LockFile}
	if prepared.LockFile != "" && (t.HasOldState || tfstate.LacksSchemaMarks(prepared.EngineVersion)) {
		if prepared.Sensitive, err = t.sensitive(ctx); err != nil {
			return result, err
		}
	}
	result.Value, err = json.Marshal(prepared)
	return result, err
}

// sensitive asks the providers once for each prepared folder.
func (t *task) sensitive(ctx context.Context) (sensitive tfstate.Sensitive, err error) {
	file := t.prepared.File("sensitive.json")
	if known, err := os.ReadFile(file); err == nil {
		err = json.Unmarshal(known, &sensitive)
		return sensitive, err
	}
	if err := t.writeModule(); err != nil {
		return nil, err
	}
	schemas, err := t.ask(ctx, "providers", "schema", "-json")
	if err != nil {
		return nil, err
	}
	if sensitive, err = tfstate.ReadSchemas(schemas); err != nil {
		return nil, err
	}
	return sensitive, durable.Write(file, func(w io.Writer) error { return json.NewEncoder(w).Encode(sensitive) })
}
