package cli

import (
	"errors"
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
		Use: "test NAME", Short: "Read a credential's external fields, and ask AWS whose key it is",
		Long: `Read a credential's fields from their secret stores. For an AWS key, also ask whose it is, and
assume the role, for each account that uses it. Other types are not tried at their cloud. It exits 1
if anything failed.`,
		Example: "  cmpd credential test aws-dev\n  cmpd credential test aws-next --account dev", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var trial creds.Trial
			err := c.call(cmd.Context(), http.MethodPost,
				route("credentials", args[0], "test")+"?account="+url.QueryEscape(account), nil, &trial)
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
				err = errors.New("the credential failed its test")
			}
			return err
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().StringVar(&account, "account", "", "try it for this account only, which need not use it yet")
	return cmd
}
