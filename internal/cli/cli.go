// Package cli is the commands of cmpd. All but those for the server's own machine speak REST only.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"cmpd/internal/executor/local"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/platform/process"
	"cmpd/internal/policy/rego"
	"cmpd/internal/processors/sandbox"
	"cmpd/internal/server"
	"cmpd/internal/templates/guard"
)

// Main runs the process in its role, and gives its exit code.
func Main() int {
	switch process.Role() {
	case local.SupervisorRole:
		// A driver runs its supervisor from an init function. None has taken this one.
		fmt.Fprintln(os.Stderr, "cmpd: no driver knows this supervisor's task")
		return 1
	case host.RelayRole, host.RunnerRole:
		return host.Main(server.HostSetup(version()))
	case sandbox.Role:
		return sandbox.Serve()
	case rego.Role:
		return rego.Serve()
	case guard.Role:
		return guard.Serve(server.TemplateReaders())
	}
	defer collectSooner()()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	console := Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Env: os.LookupEnv, Environ: os.Environ()}
	return Run(ctx, console, os.Args[1:])
}

var errInterrupted = errors.New("interrupted")

// Run runs one command, and gives its exit code.
func Run(ctx context.Context, console Console, args []string) int {
	console.interrupted = ctx.Done()
	root := Command(console)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	} else if errors.Is(err, errHasChanges) {
		return 2
	}
	// What a signal has cut short fails with the context's error or with its cause, and neither says anything of use.
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		err = errInterrupted
	}
	fmt.Fprintln(console.Err, "cmpd:", printable(err.Error()))
	_, awaitsApprover := errors.AsType[awaitsApproval](err)
	if _, awaitsOther := errors.AsType[awaitsPerson](err); awaitsApprover || awaitsOther {
		return 2
	}
	return 1
}

// Command gives the tree of commands.
func Command(console Console) *cobra.Command {
	root := &cobra.Command{
		Use:   "cmpd",
		Short: "A self-service cloud catalog, orchestrator of Terraform and CloudFormation, and CMDB",
		Long: `cmpd runs Terraform, OpenTofu and CloudFormation for your team. You publish a template as an item in its
catalog, and people order that item. Each order makes or changes a stack. cmpd keeps the stack's state, and lists
its resources as configuration items (CIs) in an inventory, the CMDB.

Commands find their server in CMPD_URL and CMPD_TOKEN, or in what cmpd login saved.`,
		Example: `  cmpd serve --demo
  cmpd get items
  cmpd order hello --stack first --set name=world
  cmpd get cis --stack first
  cmpd destroy first`,
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetIn(console.In)
	root.SetOut(console.Out)
	root.SetErr(console.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	addCommands(console, root)
	addCompletion(console, root)
	return root
}

// arguments takes from least to most arguments, and otherwise shows how the command is written.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("this is written as: %s %s\n\nExamples:\n%s",
				cmd.Parent().CommandPath(), cmd.Use, cmd.Example)
		}
		return nil
	}
}

// group makes cmd one that only holds others. Left to cobra, a word that names none of them would exit 0.
func group(cmd *cobra.Command, below ...*cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = arguments(0, 0), func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(below...)
	return cmd
}

// release is set by scripts/release.
var release string

// version is the release's, or what the Go toolchain stamped: a tag, or the commit's time and hash.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}

func versionCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  cmpd version", Args: arguments(0, 0),
		Run: func(*cobra.Command, []string) { fmt.Fprintln(console.Out, "cmpd", version()) },
	}
}
