package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cmpd/internal/platform/backup"
	"cmpd/internal/platform/durable"
	"cmpd/internal/server"
)

func describeBackup(s backup.Summary) string {
	return printable(fmt.Sprintf("the backup of %s (live stacks: %d, orders: %d, key: %s)",
		s.At.UTC().Format(time.RFC3339), s.Stacks, s.Orders, s.Keyring.KeyID()))
}

func backupCommand(console Console) *cobra.Command {
	var settings server.Settings
	return onServer(console, &cobra.Command{
		Use: "backup FILE", Short: "Save everything to a backup file, on the server's machine",
		Long: `Write the database, as it is at one moment, to a new file, or with - to standard output. The server
may be running. The key is not in the file, and a restore needs it: keep a copy of it somewhere
else.`,
		Example: `  cmpd backup cmpd-$(date +%F).backup
  cmpd backup - --database-url postgres://cmpd@db.example.com/cmpd | ssh vault 'cat > cmpd.backup'`,
		Args: arguments(1, 1),
	}, &settings, func(ctx context.Context, log *slog.Logger, args []string) error {
		var summary backup.Summary
		if err := writeNew(console, args[0], func(w io.Writer) (err error) {
			summary, err = server.Backup(ctx, settings, log, w)
			return err
		}); err != nil {
			return err
		}
		fmt.Fprintf(console.Err, "Wrote %s. The key is not in it, and a restore needs it.\n", describeBackup(summary))
		return nil
	})
}

func writeNew(console Console, path string, fill func(io.Writer) error) error {
	if path == "-" {
		if file, ok := console.Out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return errors.New("a backup is not for a terminal: name a file, or pipe it")
		}
		return fill(console.Out)
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing: name a new file", path)
	}
	return durable.Write(path, fill)
}

func restoreCommand(console Console) *cobra.Command {
	var settings server.Settings
	var check bool
	cmd := onServer(console, &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty database from a backup, before the server starts",
		Long: `Fill an empty database from a backup, or with - from standard input. It needs the backup's key, in
CMPD_SECRET_KEY or in DATA_DIR/secret.key. If it fails, nothing has changed. Afterwards, what was
queued or due waits for cmpd resume.`,
		Example: `  CMPD_SECRET_KEY=… cmpd restore cmpd.backup
  cmpd restore cmpd.backup --check`,
		Args: arguments(1, 1),
	}, &settings, func(ctx context.Context, log *slog.Logger, args []string) error {
		in := console.In
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			in = file
		}
		if check {
			summary, err := backup.Check(in)
			if err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "The file is whole: it is %s.\n", describeBackup(summary))
			return nil
		}
		summary, err := server.Restore(ctx, settings, log, in)
		if err != nil {
			return err
		}
		for _, table := range summary.Skipped {
			fmt.Fprintf(console.Err, "The table %s is not cmpd's, and was left out.\n", printable(table))
		}
		fmt.Fprintf(console.Out,
			"Restored %s.\nStart the server, and see what waits for your word: cmpd resume --dry-run\n",
			describeBackup(summary))
		return nil
	})
	cmd.Flags().BoolVar(&check, "check", false,
		"only read the file to its end, and say whether it is whole; needs no key")
	return cmd
}

func holdCommand(console Console) *cobra.Command {
	var settings server.Settings
	return onServer(console, &cobra.Command{
		Use: "hold", Short: "Pause orders and leases in a database that was restored without cmpd restore",
		Long: "Have what was queued or due wait for cmpd resume, as cmpd restore does. " +
			"Run it after pg_restore or a point-in-time recovery.",
		Example: "  cmpd hold --database-url postgres://cmpd@db.example.com/cmpd", Args: arguments(0, 0),
	}, &settings, func(ctx context.Context, log *slog.Logger, _ []string) error {
		err := server.Hold(ctx, settings, log)
		if err != nil {
			return err
		}
		fmt.Fprintln(console.Out, "Held. Start the server, and see what waits for your word: cmpd resume --dry-run")
		return nil
	})
}

func resumeCommand(console Console) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "resume", Short: "Resume the orders and leases that were paused by a restore",
		Long: `Resume what a restore has paused: the orders that were queued in the backup, lease expiry, scheduled
drift checks, notifications, webhooks' tasks and retention. First cancel each order that has run
since the backup, and extend each lease that was extended.`,
		Example: "  cmpd resume --dry-run\n  cmpd resume", Args: arguments(0, 0),
		RunE: withClient(console, func(cmd *cobra.Command, c client, _ []string) error {
			method, path, title := http.MethodPost, "/resume", "Resumed:"
			if dryRun {
				method, path, title = http.MethodGet, "/hold", "These wait for cmpd resume:"
			}
			var hold backup.Hold
			if err := c.call(cmd.Context(), method, path, nil, &hold); err != nil {
				return err
			}
			if dryRun && !hold.Held {
				fmt.Fprintln(console.Out, "Nothing is held.")
				return nil
			}
			fmt.Fprintf(console.Out,
				"%s\n  orders: %d\n  stacks whose lease has ended: %d\n  notifications: %d\n  webhooks' tasks: %d\n",
				title, hold.Orders, hold.ExpiredLeases, hold.Notifications, hold.WebhookTasks)
			if hold.EnvironmentChanges > 0 {
				fmt.Fprintf(console.Out, "  changes of environments: %d\n", hold.EnvironmentChanges)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what waits")
	return cmd
}
