package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/doctor"
	"cmpd/internal/server"
)

func doctorCommand(console Console) *cobra.Command {
	var leastMB uint64
	var output format
	settings := &server.Settings{}
	// It has every flag of serve, so that the server's own command line can be given to it.
	cmd := serveWith(console, settings)
	cmd.Use = "doctor"
	cmd.Short = "Check the database, engines, providers, key, disk and sandbox, on the server's machine"
	cmd.Long = `Check what the server depends on, and say how to mend each finding. The exit code is 1 if there is any.
Give it the server's flags and variables, and run it as the server's user.
It changes nothing, and the server may be running or not.`
	cmd.Example = `  cmpd doctor
  cmpd doctor --data-dir /var/lib/cmpd --offline --provider-dir /opt/providers`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flagsFromEnv(cmd.Flags(), console); err != nil {
			return err
		}
		log, err := newLog(console, "text", "warn")
		if err != nil {
			return err
		}
		keysFromEnv(settings, console)
		checks, err := server.Examine(cmd.Context(), *settings, leastMB, log)
		if err != nil {
			return err
		}
		if output == "" {
			printChecks(console.Out, checks)
		} else if err := output.print(console.Out, listOf(checks)); err != nil {
			return err
		}
		return verdict(checks)
	}
	cmd.Flags().Uint64Var(&leastMB, "min-free", 1024, "the MB that the data folder's disk should have free")
	output.addFlag(cmd)
	return cmd
}

func printChecks(out io.Writer, checks []*doctor.Check) {
	line := func(name, mark, text string) {
		fmt.Fprintf(out, "%-10s %-8s %s\n", name, mark, strings.Join(strings.Fields(printable(text)), " "))
	}
	for _, check := range checks {
		for _, note := range check.Notes {
			line(check.Name, "ok", note)
		}
		for _, finding := range check.Findings {
			line(check.Name, "PROBLEM", finding.Problem)
			line("", "to mend", finding.Mend)
		}
		for _, warning := range check.Warnings {
			line(check.Name, "warning", warning.Problem)
			line("", "to close", warning.Mend)
		}
		if check.Skipped != "" {
			line(check.Name, "skipped", check.Skipped)
		}
	}
}

func verdict(checks []*doctor.Check) error {
	var names []string
	for _, check := range checks {
		if check.Findings != nil {
			names = append(names, check.Name)
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("there is something to mend: %s", strings.Join(names, ", "))
}
