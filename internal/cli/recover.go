package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"cmpd/internal/server"
)

func recoverCommand(console Console) *cobra.Command {
	var settings server.Settings
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Get a new admin token when you are locked out, on the server's machine",
		Long: `Make the user admin an enabled admin again, and print a token that lasts a day and a one-time link
for a browser. It needs the server's database and key, as the server has them, and works whether or
not the server is running.`,
		Example: `  cmpd recover | cmpd login
  CMPD_SECRET_KEY=… cmpd recover --database-url postgres://cmpd@db.example.com/cmpd \
    --public-url https://cmpd.example.com`,
		Args: arguments(0, 0),
	}
	onServer(console, cmd, &settings, func(ctx context.Context, log *slog.Logger, _ []string) error {
		token, link, err := server.Recover(ctx, settings, log)
		if err != nil {
			return err
		}
		fmt.Fprintf(console.Err, "For a browser, once and within an hour: %s\nThe token of admin lasts a day: "+
			"set a password with cmpd password.\n", link)
		fmt.Fprintln(console.Out, token)
		return nil
	})
	cmd.Flags().StringVar(&settings.PublicURL, "public-url", cmp.Or(normalURL(console.env("CMPD_URL")), defaultURL),
		"the server's address, for the link")
	return cmd
}
