package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/trials"
)

func scriptCommand(console Console) *cobra.Command {
	var request trials.TrialRequest
	var output format
	var stateFile string
	test := &cobra.Command{
		Use:   "test NAME",
		Short: "Show what a response processor would do to the CMDB, and do none of it",
		Example: `  cmpd script test "Terraform Deploy Processor" --stack web1
  cmpd script test Ours --state terraform.tfstate --account dev --location eu-west-1`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if stateFile != "" {
				data, err := readFile(console, stateFile)
				if err != nil {
					return err
				}
				request.State = string(textfile.Clean(data))
			}
			var trial trials.Trial
			err := c.call(cmd.Context(), http.MethodPost, route("scripts", args[0], "test"), request, &trial)
			switch {
			case err != nil:
			case output != "":
				err = output.print(console.Out, trial)
			default:
				printTrial(console.Out, trial)
			}
			if err == nil && trial.Error != "" {
				err = errors.New(trial.Error)
			}
			return err
		}),
	}
	test.Flags().StringVar(&request.Stack, "stack", "", "the stack whose state, place and CIs it works on")
	test.Flags().StringVar(&stateFile, "state", "", "a state file, or - for standard input")
	test.Flags().StringVar(&request.Account, "account", "", "without --stack, the account that the state is in")
	test.Flags().StringVar(&request.Location, "location", "", "without --stack, its location")
	test.Flags().BoolVar(&request.Destroy, "destroy", false, "give it the response of a destroy, instead of an apply's")
	output.addFlag(test)
	cmd := &cobra.Command{Use: "script", Short: "Try a script on a stack, without changing anything",
		Example: test.Example}
	return group(cmd, test)
}

func printTrial(out io.Writer, trial trials.Trial) {
	lines := trial.Log
	for _, change := range trial.Changes {
		lines = append(lines, fmt.Sprintf("%s %s would be %s", change.CI.Class, change.CI.Name, change.Action))
		for _, name := range defs.Keys(change.Differences) {
			from, _ := jsonval.Marshal(change.Differences[name].From)
			to, _ := jsonval.Marshal(change.Differences[name].To)
			switch {
			case change.Action != cmdb.Created:
				lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, from, to))
			case name != "stack_id" && name != "sys_class_name" && name != "name":
				lines = append(lines, fmt.Sprintf("  %s: %s", name, to))
			}
		}
	}
	for _, relation := range trial.Relations {
		reads, _, _ := strings.Cut(relation.Type, "::")
		lines = append(lines,
			fmt.Sprintf("new relation: %s %s %s", relation.Parent, strings.ToLower(reads), relation.Child))
	}
	if trial.Error == "" {
		lines = append(lines, fmt.Sprintf("%d CIs would change. Nothing was changed.", len(trial.Changes)))
	}
	for _, line := range lines {
		fmt.Fprintln(out, printable(line))
	}
}
