package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

var signs = map[driver.Action]string{driver.Create: "+", driver.Update: "~", driver.Replace: "±", driver.Delete: "-"}

func tally(changes []driver.Change) string {
	var parts []string
	for _, count := range driver.CountByAction(changes) {
		parts = append(parts, count.String())
	}
	if parts == nil {
		return "no resource changes"
	}
	return strings.Join(parts, ", ")
}

func printChanges(out io.Writer, heading string, changes []driver.Change) {
	if heading != "" && len(changes) > 0 {
		fmt.Fprintln(out, "\n"+heading)
	}
	for _, change := range changes {
		note := string(change.Action)
		if change.PreviousAddress != "" {
			note += ", was " + change.PreviousAddress
		}
		fmt.Fprintln(out, printable(fmt.Sprintf("  %1s %s (%s)", signs[change.Action], change.Address, note)))
		// Nearly every attribute of a new resource is unknown, and a line for each would bury those that were set.
		var known []driver.Attribute
		var unknown []string
		for _, attribute := range change.Attributes {
			if attribute.After == driver.KnownAfterApply && !attribute.ForcesReplacement &&
				change.Action != driver.Update {
				unknown = append(unknown, attribute.Path)
			} else {
				known = append(known, attribute)
			}
		}
		printAttributes(out, "", "      ", known)
		if len(unknown) > 0 {
			fmt.Fprintln(out, printable("      known after apply: "+fault.Some(unknown, 8)))
		}
	}
}

func printAttributes(out io.Writer, heading, indent string, attributes []driver.Attribute) {
	if heading != "" && len(attributes) > 0 {
		fmt.Fprintln(out, "\n"+heading)
	}
	show := func(value any) string {
		if value == driver.KnownAfterApply || value == seal.Mask {
			return jsonval.Text(value)
		}
		text, _ := jsonval.Marshal(value)
		return jsonval.Shorten(string(text), 500)
	}
	for _, attribute := range attributes {
		line := indent + attribute.Path + ": " + show(attribute.After)
		if attribute.Before != nil {
			line = indent + attribute.Path + ": " + show(attribute.Before) + " -> " + show(attribute.After)
		}
		if attribute.ForcesReplacement {
			line += "  (forces replacement)"
		}
		fmt.Fprintln(out, printable(line))
	}
}

func diffCommand(console Console) *cobra.Command {
	var output format
	var item string
	cmd := &cobra.Command{
		Use:   "diff STACK [FROM [TO]]",
		Short: "Show what differs between two revisions of a stack",
		Long: "Show what differs between two revisions of a stack. " +
			"Left out, TO is the newest, and FROM the one before it. cmpd get revisions STACK lists them.\n\n" +
			"With --item, FROM and TO are versions of its template, and TO is by default the item's own.",
		Example: `  cmpd diff web1
  cmpd diff web1 2 5
  cmpd diff --item web-server v1.0.0 v1.1.0`,
		Args: arguments(1, 3),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if item != "" && len(args) < 3 {
				return c.diffVersions(cmd.Context(), console, output, item, args)
			} else if item != "" {
				return errors.New("with --item, name one or two versions")
			}
			query := url.Values{}
			for i, number := range args[1:] {
				if _, err := strconv.Atoi(number); err != nil {
					return fmt.Errorf("%q is not the number of a revision", number)
				}
				query.Set([]string{"from", "to"}[i], number)
			}
			var diff stacks.Diff
			if err := c.get(cmd.Context(), route("stacks", args[0], "diff")+"?"+query.Encode(), &diff); err != nil {
				return err
			} else if output != "" {
				return output.print(console.Out, diff)
			}
			fmt.Fprintf(console.Out, "From revision %d to %d: %s\n", diff.From, diff.To, tally(diff.Resources))
			printAttributes(console.Out, "Versions:", "  ", diff.Versions)
			printAttributes(console.Out, "Inputs:", "  ", diff.Inputs)
			printChanges(console.Out, "Resources:", diff.Resources)
			printAttributes(console.Out, "Outputs:", "  ", diff.Outputs)
			return nil
		}),
	}
	cmd.Flags().StringVar(&item, "item", "", "compare the files and variables of two versions of this item")
	output.addFlag(cmd)
	return cmd
}
