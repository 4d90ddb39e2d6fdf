package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
)

// connectFor connects, and gives the user that is named, or else the caller.
func connectFor(ctx context.Context, console Console, user string) (client, string, error) {
	c, err := connect(console)
	if err != nil || user != "" {
		return c, user, err
	}
	var me api.Identity
	err = c.get(ctx, "/me", &me)
	return c, me.Name, err
}

func tokenCommand(console Console) *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use: "token create|list|revoke", Short: "Make, list and revoke API tokens",
		Example: `  cmpd token create laptop
  cmpd token create pipeline --user ci --expires-in 30d
  cmpd token list
  cmpd token revoke ID`,
	}
	cmd.PersistentFlags().StringVar(&user, "user", "", "whose tokens, for an admin; your own if left out")
	return group(cmd, createTokenCommand(console, &user), listTokensCommand(console, &user),
		revokeTokenCommand(console, &user))
}

func createTokenCommand(console Console, user *string) *cobra.Command {
	var output format
	var expiresIn string
	cmd := &cobra.Command{
		Use: "create [NAME]", Short: "Make a token, and print it this once",
		Example: "  cmpd token create pipeline --user ci --expires-in 30d", Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, name, err := connectFor(cmd.Context(), console, *user)
			if err != nil {
				return err
			}
			if err := output.refuseCSV(); err != nil {
				return err
			}
			var made users.NewToken
			request := users.TokenRequest{Name: append(args, "")[0], ExpiresIn: defs.Duration(expiresIn)}
			path := route("users", name, "tokens")
			if err := c.call(cmd.Context(), http.MethodPost, path, request, &made); err != nil {
				return err
			}
			if output != "" {
				return output.print(console.Out, made)
			}
			fmt.Fprintf(console.Err, "Token %s of %s expires at %s. It is not shown again.\n",
				cell(made.ID), cell(name), made.ExpiresAt.Local().Format(time.DateTime))
			fmt.Fprintln(console.Out, printable(made.Secret))
			return nil
		},
	}
	cmd.Flags().StringVar(&expiresIn, "expires-in", "", "how long it lasts, such as 12h or 30d; 90d if left out")
	output.addFlag(cmd)
	return cmd
}

func listTokensCommand(console Console, user *string) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "list", Short: "List tokens, newest first", Example: "  cmpd token list --user ci", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, name, err := connectFor(cmd.Context(), console, *user)
			if err != nil {
				return err
			}
			tokens, err := c.list(cmd.Context(), route("users", name, "tokens"), url.Values{}, 0)
			if err != nil {
				return err
			}
			if output == "csv" {
				return output.print(console.Out, listOf(tokens))
			} else if output != "" {
				return output.print(console.Out, tokens)
			}
			return printTable(console.Out, []string{
				"id", "name", "created_by", "created_at", "expires_at", "last_used_at", "expired",
			}, tokens)
		},
	}
	output.addFlag(cmd)
	return cmd
}

func revokeTokenCommand(console Console, user *string) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID|NAME", Short: "End a token at once",
		Example: "  cmpd token revoke pipeline --user ci", Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, name, err := connectFor(cmd.Context(), console, *user)
			if err != nil {
				return err
			}
			id := args[0]
			if !postgres.IsID(id) {
				if id, err = c.tokenNamed(cmd.Context(), name, id); err != nil {
					return err
				}
			}
			path := route("users", name, "tokens", id)
			if err := c.call(cmd.Context(), http.MethodDelete, path, nil, nil); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "Revoked token %s of %s.\n", cell(id), cell(name))
			return nil
		},
	}
}

func (c client) tokenNamed(ctx context.Context, user, name string) (string, error) {
	all, err := c.list(ctx, route("users", user, "tokens"), url.Values{}, 0)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, item := range all {
		var token users.Token
		if json.Unmarshal(item, &token) == nil && token.Name == name {
			ids = append(ids, token.ID)
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("%s has %d tokens of that name: give an id from cmpd token list", user, len(ids))
	}
	return ids[0], nil
}
