package backup

import (
	"bytes"
	"strings"
	"testing"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func TestMain(m *testing.M) {
	defer pgtest.Stop()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABackupIsRestoredAndHeldUntilItIsResumed(t *testing.T) {
	ctx, source := t.Context(), pgtest.Pool(t)
	key, err := seal.ParseKey(seal.GenerateKey())
	must(t, err)
	must(t, keyring.Begin(ctx, source, key))
	must(t, audit.Record(ctx, source, auth.Server, "store", "before the backup"))
	var backup bytes.Buffer
	_, err = Write(ctx, source, "test", &backup)
	must(t, err)
	if _, err := Check(bytes.NewReader(backup.Bytes()[:backup.Len()-10])); err == nil ||
		!strings.Contains(err.Error(), "cut short") {
		t.Errorf("a backup without its end gave %v", err)
	}

	file, err := Open(&backup)
	must(t, err)
	if _, err := file.Restore(ctx, source); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("a restore over a database gave %v", err)
	}
	target, err := postgres.Open(ctx, pgtest.Empty(t), 2)
	must(t, err)
	defer target.Close()
	summary, err := file.Restore(ctx, target)
	must(t, err)
	if summary.Keyring.KeyID() != key.ID() {
		t.Errorf("the backup names the key %s", summary.Keyring.KeyID())
	}
	entries, err := audit.List(ctx, target, auth.Server, audit.Query{}, postgres.Page{Limit: 10}, nil)
	must(t, err)
	if got := entries.Items; len(got) != 2 || got[0].Action != "restore" || got[1].Target != "before the backup" {
		t.Errorf("the restored log is %+v", got)
	}

	if hold, err := ReadHold(ctx, target, auth.Server); err != nil || !hold.Held || !hold.BackupAt.Equal(summary.At) {
		t.Errorf("the hold is %+v, %v", hold, err)
	}
	_, err = Resume(ctx, target, auth.Server)
	must(t, err)
	if _, err := Resume(ctx, target, auth.Server); fault.CodeOf(err) != fault.Conflict {
		t.Errorf("resuming twice gave %v", err)
	}
}
