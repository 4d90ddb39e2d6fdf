package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"cmpd/internal/server"
)

// onServer makes cmd one that finds the database and the key as the server does, and not through REST.
func onServer(
	console Console, cmd *cobra.Command, settings *server.Settings, run func(
		ctx context.Context, log *slog.Logger, args []string,
	) error,
) *cobra.Command {
	cmd.Flags().StringVar(&settings.DataDir, "data-dir", userDir(console, "XDG_DATA_HOME", ".local/share"),
		"the server's data folder")
	cmd.Flags().StringVar(&settings.DatabaseURL, "database-url", "", "the server's outside PostgreSQL, if it has one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flagsFromEnv(cmd.Flags(), console); err != nil {
			return err
		}
		log, err := newLog(console, "text", "warn")
		if err != nil {
			return err
		}
		keysFromEnv(settings, console)
		settings.Version = version()
		return run(cmd.Context(), log, args)
	}
	return cmd
}

func keysFromEnv(settings *server.Settings, console Console) {
	settings.SecretKey, settings.NewSecretKey = console.env("CMPD_SECRET_KEY"), console.env("CMPD_NEW_SECRET_KEY")
}
