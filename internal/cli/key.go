package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/server"
)

func keyCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "key", Short: "Rotate the encryption key, or see who has it, on the server's machine",
		Example: "  cmpd key rotate\n  cmpd key status",
	}
	return group(cmd, rotateCommand(console), keyStatusCommand(console))
}

func rotateCommand(console Console) *cobra.Command {
	var settings server.Settings
	return onServer(console, &cobra.Command{
		Use: "rotate", Short: "Replace the key, while servers and workers run",
		Long: `Replace the key, hand the new one to each running server and worker, and put every stored value under it.
A key in the data folder is replaced there. For one in CMPD_SECRET_KEY, give the new one in CMPD_NEW_SECRET_KEY.
If it is interrupted, nothing is lost: run it again. Earlier backups still need the key that they were taken under.`,
		Example: `  cmpd key rotate
  CMPD_SECRET_KEY=… CMPD_NEW_SECRET_KEY=… cmpd key rotate --database-url postgres://cmpd@db.example.com/cmpd`,
		Args: arguments(0, 0),
	}, &settings, func(ctx context.Context, log *slog.Logger, _ []string) error {
		r, err := server.RotateKey(ctx, settings, log)
		switch {
		case r.To == "":
			return err
		case r.To == r.From:
			fmt.Fprintf(console.Out, "The key is %s already.\n", r.To)
		case r.File != "":
			fmt.Fprintf(console.Out, "The key is now %s, in %s: keep a copy of it somewhere else.\nKeep the key %s, "+
				"in %s, for the backups that were taken under it.\n", r.To, r.File, r.From, r.OldFile)
		default:
			fmt.Fprintf(console.Out, "The key is now %s: put it in CMPD_SECRET_KEY wherever that is set.\nKeep the "+
				"key %s for the backups that were taken under it.\n", r.To, r.From)
		}
		if err != nil {
			return fmt.Errorf("not every value is under the new key yet, and cmpd key status counts them: %w", err)
		}
		fmt.Fprintf(console.Out, "Every stored value is under it; %d were changed. Take a new backup.\n", r.Resealed)
		return nil
	})
}

func keyStatusCommand(console Console) *cobra.Command {
	var settings server.Settings
	return onServer(console, &cobra.Command{
		Use:     "status",
		Short:   "Say which key the database has, which processes have it, and what is still under another",
		Example: "  cmpd key status", Args: arguments(0, 0),
	}, &settings, func(ctx context.Context, log *slog.Logger, _ []string) error {
		status, err := server.InspectKey(ctx, settings, log)
		if err != nil {
			return err
		}
		fmt.Fprintf(console.Out, "The key is %s, since %s.\nValues under another key: %d\n",
			status.KeyID(), status.Since.UTC().Format(time.RFC3339), status.Behind)
		for _, p := range status.Processes {
			has := "has"
			if p.Silent {
				has = "is silent, and had"
			}
			fmt.Fprintln(console.Out, printable(fmt.Sprintf("The %s %s the key %s.", p.Name, has, p.KeyID)))
		}
		return nil
	})
}
