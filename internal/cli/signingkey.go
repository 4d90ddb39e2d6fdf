package cli

import (
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"cmpd/internal/issuer"
	"cmpd/internal/platform/postgres"
)

func signingKeyCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "signing-key list|rotate", Short: "List or rotate the keys that sign the tokens of runs",
		Example: "  cmpd signing-key list\n  cmpd signing-key rotate",
	}
	list := &cobra.Command{
		Use: "list", Short: "List the published keys, newest first", Example: "  cmpd signing-key list",
	}
	var rotation issuer.Rotation
	rotate := &cobra.Command{
		Use: "rotate", Short: "Publish a new key, which signs a day later",
		Long: `Publish a new key. It signs a day later, once the clouds have had time to fetch it, and the old one stays
published for a day after that. cmpd does this by itself every 90 days.`,
		Example: "  cmpd signing-key rotate\n  cmpd signing-key rotate --immediately",
	}
	rotate.Flags().BoolVar(&rotation.Immediately, "immediately", false,
		"sign with it at once, and withdraw every other key: for one that has leaked")
	return group(cmd,
		showingKeys(console, list, http.MethodGet, route("signing-keys"), nil),
		showingKeys(console, rotate, http.MethodPost, route("signing-keys", "rotate"), &rotation))
}

// showingKeys makes a command call a route, and print the keys that it answers with.
func showingKeys(console Console, cmd *cobra.Command, method, path string, body any) *cobra.Command {
	var output format
	cmd.Args = arguments(0, 0)
	cmd.RunE = withClient(console, func(cmd *cobra.Command, c client, _ []string) error {
		var keys postgres.List[json.RawMessage]
		if err := c.call(cmd.Context(), method, path, body, &keys); err != nil {
			return err
		}
		return getter{console: console, output: output}.printItems(keys.Items, listing{
			plural: "signing keys", columns: []string{"id", "status", "signs_from", "published_until"},
		})
	})
	output.addFlag(cmd)
	return cmd
}
