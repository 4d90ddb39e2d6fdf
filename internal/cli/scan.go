package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/orders"
	"cmpd/internal/scans"
)

func scanCommand(console Console) *cobra.Command {
	f := follower{console: console}
	cmd := &cobra.Command{
		Use: "scan ACCOUNT", Short: "Read what an account has into the CMDB",
		Long: "List the resources in each of an account's locations, with calls that change nothing. What no stack " +
			"has becomes an unowned CI. The exit code is 1 if any listing has failed.",
		Example: `  cmpd scan dev
  cmpd get cis --unowned
  cmpd get scans --account dev`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			return f.scan(cmd.Context(), c, args[0])
		}),
	}
	f.output.addFlag(cmd)
	cmd.Flags().BoolVar(&f.detach, "detach", false, "return once the scan is queued")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only check that the account can be scanned")
	cmd.Flags().StringVar(&f.idempotencyKey, "idempotency-key", "",
		"the same command under the same key gives the same scan")
	return cmd
}

func (f follower) scan(ctx context.Context, c client, account string) error {
	var scan scans.Scan
	if err := f.output.refuseCSV(); err != nil {
		return err
	} else if err := f.send(ctx, c, route("service-accounts", account, "scan"), nil, &scan); err != nil {
		return err
	}
	if f.dryRun {
		fmt.Fprintln(f.progress(), "The account can be scanned. No scan was started.")
		return nil
	}
	fmt.Fprintln(f.progress(), printable(fmt.Sprintf("Scan %s of %s", scan.ID, scan.Account)))
	for heard := time.Now(); !f.detach && scan.FinishedAt == nil; {
		if _, err := c.poll(ctx, route("scans", scan.ID), &scan, &heard); err != nil {
			return fmt.Errorf("no longer following the scan (%s); it goes on: see cmpd get scan %s",
				err.Error(), scan.ID)
		}
	}
	var outcome error
	if !f.detach {
		outcome = printScan(f.progress(), scan)
	}
	if f.output != "" {
		return errors.Join(outcome, f.output.print(f.console.Out, scan))
	}
	return outcome
}

// printScan says what a scan has found. It is an error if that may not be all.
func printScan(out io.Writer, scan scans.Scan) error {
	if scan.Status != orders.Succeeded {
		return fmt.Errorf("the scan ended as %s: %s", scan.Status, scan.Error)
	}
	fmt.Fprintf(out, "Resources: %d found, %d unowned, %d of those new, %d retired.\n",
		scan.Found, scan.Unowned, scan.Created, scan.Retired)
	if scan.Gone > 0 {
		fmt.Fprintf(out, "Gone from their stacks: %d. See cmpd get stacks --drifted.\n", scan.Gone)
	}
	if scan.Deferred > 0 {
		fmt.Fprintf(out, "Left for the next scan, because of orders: %d.\n", scan.Deferred)
	}
	for _, failure := range scan.Failures {
		fmt.Fprintln(out, printable(fmt.Sprintf("Failed: %s in %s: %s", failure.Type, failure.Location, failure.Error)))
	}
	if len(scan.Failures) > 0 {
		return fmt.Errorf("%d of the listings failed, and so retired nothing", len(scan.Failures))
	}
	return nil
}
