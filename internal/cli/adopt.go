package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/adopt"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

func adoptCommand(console Console) *cobra.Command {
	var request adopt.Request
	var labels []string
	var dir, earlier string
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "adopt CI... --stack NAME",
		Short: "Make a template, an item and a stack of resources that a scan has found",
		Long: `Write a template for unowned resources, and take them over as a new stack of a new item, both named NAME.
Each CI is given by its id or its object id. All have to be in one account and location.
It plans first, and keeps nothing unless no resource would change. Nothing is applied.`,
		Example: `  cmpd adopt vpc-0a1b2c3d subnet-4e5f6a7b --stack network --write ./network
  cmpd adopt arn:aws:s3:::shop-assets --stack assets --preview --write ./draft
  cmpd adopt --template-of 12 --write ./network`,
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			if err := checkEmptyFolder(dir); err != nil {
				return err
			}
			switch {
			case earlier != "" && (dir == "" || len(args) > 0 || request.Stack != ""):
				return errors.New("--template-of takes --write DIR, and no CIs or stack")
			case earlier != "":
				return f.writeTemplate(cmd.Context(), c, earlier, dir)
			case len(args) == 0 || request.Stack == "":
				return errors.New("name the CIs, and the new stack with --stack")
			case dir != "" && f.detach:
				return errors.New("--write has to wait for the order: use --template-of once that has ended")
			}
			if request.Labels, err = stacks.ParseLabels("--label", labels); err != nil {
				return err
			}
			request.CIs = args
			return f.adopt(cmd.Context(), c, request, dir)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Stack, "stack", "", "the name of the new stack, and of its item and config provider")
	flags.StringVar(&dir, "write", "", "also write the template into this new folder")
	flags.StringVar(&earlier, "template-of", "", "adopt nothing, and write the template of this earlier order")
	flags.BoolVar(&request.Preview, "preview", false, "only write the template and plan it")
	flags.BoolVar(&request.AllowChanges, "allow-changes", false,
		"adopt them even if the next update would change resources")
	flags.StringVar(&request.Engine, "engine", "", "terraform, the default, or tofu")
	flags.StringVar(&request.Account, "account", "", "the service account, where several reach the CIs")
	flags.StringVar(&request.Location, "location", "",
		"the stack's location, where all CIs are global; by default the account's first")
	flags.StringVar(&request.Group, "group", "", "the group that the stack belongs to")
	flags.StringArrayVar(&labels, "label", nil, "a label, as KEY=VALUE; repeatable")
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	return cmd
}

// checkEmptyFolder passes one that does not exist yet.
func checkEmptyFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--write takes a new or empty folder: %w", err)
	} else if len(entries) > 0 {
		return fmt.Errorf("--write takes a new or empty folder, and %s is not empty", dir)
	}
	return nil
}

// adopt also writes the template of an order that has failed, since that shows why.
func (f follower) adopt(ctx context.Context, c client, request adopt.Request, dir string) error {
	var order orders.Order
	if err := f.sendOnly(ctx, c, "/adoptions", request, &order); err != nil || f.dryRun {
		return err
	}
	failure := f.announce(ctx, c, order)
	if dir == "" || ctx.Err() != nil {
		return failure
	}
	if err := f.writeTemplate(ctx, c, order.ID, dir); err != nil && failure == nil {
		return fmt.Errorf("order %d has succeeded, but its template was not written, so use --template-of %[1]d: %w",
			order.Number, err)
	}
	return failure
}

func (f follower) writeTemplate(ctx context.Context, c client, order, dir string) error {
	var written adopt.Written
	if err := c.get(ctx, route("orders", order, "template"), &written); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range written.Files {
		if err := root.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	names := strings.Join(defs.Keys(written.Files), ", ")
	fmt.Fprintln(f.progress(), printable("The template is in "+dir+": "+names+"."))
	return nil
}
