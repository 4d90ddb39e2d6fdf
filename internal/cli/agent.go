package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"cmpd/internal/agents"
	"cmpd/internal/server"
)

func agentCommand(console Console) *cobra.Command {
	settings := server.AgentSettings{Settings: server.Settings{Version: version()}}
	cmd := &cobra.Command{
		Use:   "agent --url URL",
		Short: "Run engines in another network, with no database, key or open port",
		Long: `Run the engines of the accounts whose agent_pool is this agent's.
It only dials out, through HTTPS_PROXY if that is set. It needs a token of its pool in CMPD_AGENT_TOKEN,
and has to be of the server's version.
Keep its data folder across restarts: after a crash, the newest state is there. Each flag is also a CMPD_… variable.`,
		Example: `  cmpd agent --url https://cmpd.example.com --data-dir /var/lib/cmpd-agent
  cmpd agent --url https://cmpd.example.com --data-dir /work --once`,
	}
	machineCommand(console, &settings.Settings, cmd, func(ctx context.Context, log *slog.Logger) error {
		settings.Token = console.env("CMPD_AGENT_TOKEN")
		return server.RunAgent(ctx, settings, log)
	})
	dataDir := userDir(console, "XDG_DATA_HOME", ".local/share")
	if dataDir != "" {
		dataDir += "-agent"
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.URL, "url", "", "the server's address")
	flags.StringVar(&settings.DataDir, "data-dir", dataDir, "the folder for its identity, caches and work folders")
	flags.StringVar(&settings.Name, "name", "", "what it is listed as; by default the machine's name")
	flags.IntVar(&settings.Workers, "workers", 4, "how many orders it works for at once")
	flags.BoolVar(&settings.Once, "once", false, "work for one order, and exit")
	flags.BoolVar(&settings.AllowHTTP, "allow-http", false, "reach a server on another machine without TLS")
	return cmd
}

func agentTokenCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "agent-token create|list|revoke", Short: "Make, list and revoke the tokens with which agents join a pool",
		Example: `  cmpd agent-token create datacenter
  cmpd agent-token list datacenter
  cmpd agent-token revoke datacenter ID`,
	}
	return group(cmd, createAgentTokenCommand(console), listAgentTokensCommand(console), &cobra.Command{
		Use: "revoke POOL ID", Short: "End a token at once; its agents stop their runs",
		Example: "  cmpd agent-token revoke datacenter ID", Args: arguments(2, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			path := route("agent-pools", args[0], "tokens", args[1])
			if err := c.call(cmd.Context(), http.MethodDelete, path, nil, nil); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "Revoked token %s of the pool %s.\n", cell(args[1]), cell(args[0]))
			return nil
		}),
	})
}

func createAgentTokenCommand(console Console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "create POOL [PURPOSE]", Short: "Make a token, and print it this once",
		Example: "  cmpd agent-token create datacenter 'rack 4'", Args: arguments(1, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if err := output.refuseCSV(); err != nil {
				return err
			}
			var made agents.NewToken
			path, request := route("agent-pools", args[0], "tokens"), agents.TokenRequest{Name: append(args, "")[1]}
			if err := c.call(cmd.Context(), http.MethodPost, path, request, &made); err != nil {
				return err
			} else if output != "" {
				return output.print(console.Out, made)
			}
			fmt.Fprintf(console.Err, "Token %s of the pool %s. It is not shown again.\n", cell(made.ID),
				cell(made.Pool))
			fmt.Fprintln(console.Out, printable(made.Secret))
			return nil
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func listAgentTokensCommand(console Console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "list POOL", Short: "List a pool's tokens, newest first",
		Example: "  cmpd agent-token list datacenter", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			tokens, err := c.list(cmd.Context(), route("agent-pools", args[0], "tokens"), url.Values{}, 0)
			if err != nil {
				return err
			}
			return getter{console: console, output: output}.printItems(tokens, listing{
				plural: "tokens", columns: []string{"id", "name", "created_by", "created_at", "agents"},
			})
		}),
	}
	output.addFlag(cmd)
	return cmd
}
