package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/format/tarball"
	"cmpd/internal/format/textfile"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

func importCommand(console Console) *cobra.Command {
	var request orders.ImportRequest
	var stateFile string
	var flags newStackFlags
	var former backendFlags
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "import ITEM --stack NAME [--state FILE | --existing NAME]",
		Short: "Make a stack of an existing Terraform state, workspace or CloudFormation stack",
		Long: `Take over a Terraform state file, or a CloudFormation stack, as a stack of an item, with its CIs.
For an item that runs in HCP Terraform or Terraform Enterprise, name a workspace instead.
Give the values that it was applied with. It plans first, and takes over only if no resource would change.
Nothing is applied.

A template that reads the state's former backend with terraform_remote_state then gets this stack's outputs.
Without --former-backend, that is looked for in the checkout that the state file is in, or for standard input in the
current folder.`,
		Example: `  cmpd import web-server --stack web1 --state terraform.tfstate --var-file prod.tfvars
  terraform state pull | cmpd import web-server --stack web1 --state - --set name=web1
  cmpd import queue --stack orders --existing prod-orders --set Retention=600`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			if request.FormerBackend, err = former.backend(console.Err); err != nil {
				return err
			}
			if stateFile != "" {
				state, err := readUpTo(console, stateFile, orders.MaxImportedState)
				if err != nil {
					return err
				}
				request.State = string(textfile.Clean(state))
			}
			if err := flags.fill(cmd.Context(), console, c, args[0], &request.CreateRequest); err != nil {
				return err
			}
			return f.placeImport(cmd.Context(), c, request, stateFile)
		}),
	}
	cmd.Flags().StringVar(&stateFile, "state", "", "the state file, or - for standard input")
	cmd.Flags().StringVar(&request.Existing, "existing", "",
		"the name of the CloudFormation stack or the workspace; by default that of --stack")
	cmd.Flags().BoolVar(&request.AllowChanges, "allow-changes", false,
		"adopt it even if the next update would change resources")
	cmd.Flags().BoolVar(&request.Preview, "preview", false, "only show what the next update would change")
	former.add(cmd)
	flags.add(cmd, &request.CreateRequest)
	f.addFlags(cmd)
	return cmd
}

func exportCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:   "export STACK DIR",
		Short: "Write a stack's template, values and state to a folder, for use without cmpd",
		Long: `Write a stack's template, values and state into a new folder, in which plain Terraform plans no change.
Of a CloudFormation stack, AWS keeps the state. The folder holds the stack's secrets, but no credential.`,
		Example: "  cmpd export web1 ./web1",
		Args:    arguments(2, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			dir := args[1]
			if entries, _ := os.ReadDir(dir); len(entries) > 0 {
				return fmt.Errorf("%s is not empty", dir)
			}
			archive, err := c.open(cmd.Context(), http.MethodGet, route("stacks", args[0], "export"), nil, nil)
			if err != nil {
				return err
			}
			defer archive.Close()
			if err = os.MkdirAll(dir, 0o700); err == nil {
				err = tarball.Unpack(dir, archive, nil)
			}
			if err != nil {
				return err
			}
			var stack stacks.Stack
			if err := c.get(cmd.Context(), route("stacks", args[0]), &stack); err == nil && stack.Service != "" {
				fmt.Fprintln(console.Err, "Warning: the state is cmpd's copy. It lacks any later run in",
					printable(stack.Service))
			}
			return filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
				if root, found := strings.CutSuffix(path, "/EXPORTED.md"); found {
					fmt.Fprintf(console.Out, "The template is in %s. Its EXPORTED.md says how to go on.\n",
						printable(root))
				}
				return err
			})
		}),
	}
}
