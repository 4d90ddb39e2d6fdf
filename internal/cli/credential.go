package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/creds"
)

func credentialCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "credential", Short: "Check that a credential works", Example: "  cmpd credential test aws-dev",
	}
	return group(cmd, credentialTestCommand(console))
}

func credentialTestCommand(console Console) *cobra.Command {
	var account string
	var output format
	cmd := &cobra.Command{
		Use: "test NAME", Short: "Read a credential's external fields, and try it at AWS or at its SSH hosts",
		Long: `Read a credential's fields from their secret stores. For an AWS key, also ask whose it is, and
assume the role, for each account that uses it. With one of the type ssh, sign in to the host of each config
provider that has it, and list the engines there. Other types are not tried. It exits 1 if anything failed.`,
		Example: "  cmpd credential test aws-dev\n  cmpd credential test aws-next --account dev", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			path := route("credentials", args[0], "test") + "?account=" + url.QueryEscape(account)
			return runTrial(cmd.Context(), console, c, output, "credential", path)
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().StringVar(&account, "account", "", "try it for this account only, which need not use it yet")
	return cmd
}

func accountCommand(console Console) *cobra.Command {
	var output format
	test := &cobra.Command{
		Use: "test NAME", Short: "Sign in as the account's runs would",
		Long: `Test the account's credential or, for an AWS account with a workload_identity, assume each of
its roles with a token. Other clouds are not tried. It exits 1 if anything failed.`,
		Example: "  cmpd account test dev", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			return runTrial(cmd.Context(), console, c, output, "account", route("service-accounts", args[0], "test"))
		}),
	}
	output.addFlag(test)
	return group(&cobra.Command{Use: "account", Short: "Check that an account works", Example: test.Example}, test)
}

// runTrial prints the findings, and is an error if one has failed.
func runTrial(ctx context.Context, console Console, c client, output format, what, path string) error {
	var trial creds.Trial
	err := c.call(ctx, http.MethodPost, path, nil, &trial)
	switch {
	case err != nil:
		return err
	case output == "csv":
		err = output.print(console.Out, listOf(trial.Findings))
	case output != "":
		err = output.print(console.Out, trial)
	default:
		for _, finding := range trial.Findings {
			if finding.Subject == "fields" && finding.Result == creds.NotTried {
				continue // it has none in a secret store, so nothing was left out
			}
			fmt.Fprintf(console.Out, "%-9s  %s\n", strings.ReplaceAll(string(finding.Result), "_", " "),
				printable(finding.Subject+": "+finding.Detail))
		}
	}
	if err == nil && !trial.OK {
		err = fmt.Errorf("the %s failed its test", what)
	}
	return err
}
