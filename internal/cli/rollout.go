package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/platform/fault"
	"cmpd/internal/rollouts"
	"cmpd/internal/stacks"
)

func rolloutCommand(console Console) *cobra.Command {
	return group(&cobra.Command{
		Use: "rollout start|follow|pause|resume|cancel", Short: "Move an item's stacks to a version, in waves",
		Example: `  cmpd rollout start web-server --template-version v1.1.0 --preview
  cmpd get rollouts`,
	}, startRolloutCommand(console),
		steerCommand(console, "follow", "Follow a rollout until it ends or waits"),
		steerCommand(console, "pause", "Start no more of a rollout's stacks for now"),
		steerCommand(console, "resume", "Let a rollout go on, or give its wave the go-ahead, and follow it"),
		steerCommand(console, "cancel", "End a rollout, and leave the stacks that it has moved"))
}

func startRolloutCommand(console Console) *cobra.Command {
	var request rollouts.Request
	var waves []string
	var pauses []int
	var values valueFlags
	f := follower{console: console}
	cmd := &cobra.Command{
		Use: "start ITEM", Short: "Start a rollout, and follow it",
		Long: "Update each stack of an item that you may operate, and that has another version. " +
			"The exit code is 2 if the rollout waits for a go-ahead or an approval.",
		Example: `  cmpd rollout start web-server --template-version v1.1.0 --preview
  cmpd rollout start web-server --wave env=dev --wave env=prod,region=eu --wave all --pause-before 2`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			request.Item = args[0]
			if request.Waves, err = parseWaves(waves, pauses); err != nil {
				return err
			} else if request.Parameters,
				err = values.read(console, c.itemForm(cmd.Context(), args[0], "")); err != nil {
				return err
			}
			var rollout rollouts.Rollout
			if err := f.send(cmd.Context(), c, "/rollouts", request, &rollout); err != nil {
				return err
			} else if f.dryRun {
				return f.printWaves(rollout)
			}
			return f.showRollout(cmd.Context(), c, rollout, !f.detach)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.TemplateVersion, "template-version", "",
		"a tag, a commit or a version; by default the item's")
	flags.StringArrayVar(&waves, "wave", nil, "the labels of a wave, as KEY=VALUE,KEY=VALUE, or all; repeatable")
	flags.IntSliceVar(&pauses, "pause-before", nil, "wait for a go-ahead before the wave with this number; repeatable")
	flags.IntVar(&request.Parallel, "parallel", 3, "how many orders at a time")
	flags.IntVar(&request.MaxFailures, "max-failures", 0, "how many stacks may fail before it starts no more")
	flags.BoolVar(&request.Preview, "preview", false, "plan every stack, and group the equal plans")
	flags.StringArrayVar(&request.Unset, "unset", nil, "give a variable its default back; repeatable")
	flags.BoolVar(&f.detach, "detach", false, "return once the rollout has started")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only say which stacks would be in which wave")
	addCommentFlag(cmd, &request.Reason)
	values.addFlags(cmd)
	f.output.addFlag(cmd)
	return cmd
}

func parseWaves(written []string, pauses []int) (waves []rollouts.Wave, err error) {
	if written == nil {
		written = []string{"all"}
	}
	waves = make([]rollouts.Wave, len(written))
	for i, text := range written {
		if text == "all" {
			continue
		}
		if waves[i].Labels, err = stacks.ParseLabels("--wave", strings.Split(text, ",")); err != nil {
			return nil, err
		}
	}
	for _, number := range pauses {
		if number < 1 || number > len(waves) {
			return nil, fmt.Errorf("--pause-before takes the number of a wave, from 1 to %d", len(waves))
		}
		waves[number-1].Approve = true
	}
	return waves, nil
}

func steerCommand(console Console, verb, short string) *cobra.Command {
	f := follower{console: console}
	cmd := &cobra.Command{
		Use: verb + " ROLLOUT", Short: short, Args: arguments(1, 1),
		Long:    short + ". ROLLOUT is its id, or the item that has one under way.",
		Example: "  cmpd rollout " + verb + " web-server",
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			rollout, err := c.findRollout(cmd.Context(), args[0])
			if err == nil && verb != "follow" {
				path := route("rollouts", rollout.ID, verb)
				rollout = rollouts.Rollout{} // the reply leaves out what no longer holds
				err = c.call(cmd.Context(), http.MethodPost, path, nil, &rollout)
			}
			if err != nil {
				return err
			}
			return f.showRollout(cmd.Context(), c, rollout, verb == "follow" || verb == "resume")
		}),
	}
	f.output.addFlag(cmd)
	return cmd
}

// findRollout takes an id, or an item that has one under way.
func (c client) findRollout(ctx context.Context, name string) (rollout rollouts.Rollout, err error) {
	live, err := listAs[rollouts.Rollout](ctx, c, "/rollouts", url.Values{"item": {name}, "live": {"true"}}, 1)
	if err != nil {
		return rollout, err
	} else if len(live) > 0 {
		name = live[0].ID
	}
	err = c.get(ctx, route("rollouts", name), &rollout)
	return rollout, err
}

func (f follower) printWaves(rollout rollouts.Rollout) error {
	if f.output != "" {
		return f.output.print(f.console.Out, rollout)
	}
	for i, wave := range rollout.Waves {
		names := []string{}
		for _, member := range wave.Stacks {
			names = append(names, member.Stack)
		}
		fmt.Fprintf(f.console.Out, "Wave %d: %s\n", i+1, cmp.Or(strings.Join(names, ", "), "no stack"))
	}
	fmt.Fprintln(f.console.Out, "The rollout was not started.")
	return nil
}

// showRollout says how a rollout stands. If it follows that first, its error says how that has ended.
func (f follower) showRollout(ctx context.Context, c client, r rollouts.Rollout, follows bool) (err error) {
	out := f.progress()
	what := "Rollout"
	if r.Preview {
		what = "Preview of a rollout"
	}
	fmt.Fprintln(out, printable(fmt.Sprintf("%s %s: %s to %s", what, r.ID, r.Item, r.Describe(r.TemplateVersion))))
	for i, wave := range r.Waves {
		if len(wave.Stacks) == 0 {
			fmt.Fprintf(out, "Wave %d has no stack to move.\n", i+1)
		}
	}
	if follows {
		r, err = c.followRollout(ctx, r, func(member rollouts.Member) error {
			if !r.Preview {
				fmt.Fprintln(out, printable("  "+member.Stack+": "+outcomeOf(member)))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	printGroups(out, r.Groups)
	fmt.Fprintf(out, "It is %s: %d of %d stacks have succeeded, and %d failed.\n",
		strings.Replace(string(r.Status), "succeeded", "done", 1), r.Moved, r.Stacks, r.Failures)
	if f.output != "" {
		err = f.output.print(f.console.Out, r)
	}
	if !follows {
		return err
	}
	return errors.Join(err, outcomeOfRollout(r))
}

func printGroups(out io.Writer, groups []rollouts.Group) {
	for _, group := range groups {
		fmt.Fprintln(out, printable(fmt.Sprintf("%s\n  %s", group, fault.Some(group.Stacks, 10))))
	}
}

func outcomeOf(member rollouts.Member) string {
	said := member.Status
	if member.Order != "" {
		said = fmt.Sprintf("order %d %s", member.OrderNumber, member.Status)
	}
	return strings.TrimSuffix(said+": "+member.Summary, ": ")
}

// awaitsPerson is the error of a command that ends with the exit code 2.
type awaitsPerson struct{ error }

func outcomeOfRollout(r rollouts.Rollout) error {
	switch {
	case r.AwaitsApproval:
		return awaitsPerson{errors.New("its orders await approval: cmpd get orders --status awaiting_approval")}
	case r.AwaitedWave > 0:
		return awaitsPerson{fmt.Errorf("wave %d waits for a go-ahead: cmpd rollout resume %s", r.AwaitedWave,
			shellWord(r.Item))}
	case r.Status == rollouts.Paused:
		return awaitsPerson{fmt.Errorf("the rollout is paused: cmpd rollout resume %s", r.ID)}
	case r.Status != rollouts.Succeeded:
		return fmt.Errorf("the rollout's status is %s", r.Status)
	case r.Preview && r.Failures > 0:
		return errors.New("some stacks can't move")
	}
	return nil
}

// followRollout tells of each stack whose order has ended or awaits approval, until the rollout ends or has to wait.
func (c client) followRollout(
	ctx context.Context, r rollouts.Rollout, tell func(rollouts.Member) error,
) (rollouts.Rollout, error) {
	told := map[string]string{}
	for heard := time.Now(); ; {
		isOver := r.Status != rollouts.Running || r.AwaitsApproval
		for _, wave := range r.Waves {
			for _, member := range wave.Stacks {
				isUnderWay := slices.Contains([]string{"pending", "queued", "running"}, member.Status)
				// The cause of a failure is noted a moment after its order's end.
				isNoted := member.Status == "succeeded" || member.Status == "awaiting_approval" ||
					member.Summary != "" || isOver
				if isUnderWay || !isNoted || told[member.StackID] == member.Status {
					continue
				}
				told[member.StackID] = member.Status
				if err := tell(member); err != nil {
					return r, err
				}
			}
		}
		if isOver {
			return r, nil
		}
		var next rollouts.Rollout
		if arrived, err := c.poll(ctx, route("rollouts", r.ID), &next, &heard); err != nil {
			return r, fmt.Errorf("no longer following the rollout (%s); it goes on: see cmpd rollout follow %s, "+
				"or cmpd rollout cancel %[2]s", err.Error(), r.ID)
		} else if arrived {
			r = next
		}
	}
}
