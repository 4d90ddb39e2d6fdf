package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/format/filetree"
	"cmpd/internal/orders"
)

// errHasChanges ends cmpd plan --detailed-exitcode. It is no failure, so nothing is printed of it.
var errHasChanges = errors.New("the plan has changes")

type planner struct {
	follower
	request orders.PlanRequest
	values  valueFlags
	dir     string
}

func planCommand(console Console) *cobra.Command {
	p := planner{follower: follower{console: console}}
	cmd := &cobra.Command{
		Use:   "plan STACK --dir DIR|--ref REF",
		Short: "Show what code that is not published would do to a stack",
		Long: `Plan a folder on this machine, or a branch of the stack's source, against the stack's state and values,
with its policies and checks. The plan can't be applied, changes nothing, and holds up no other order.
It is for designers, and for the groups among the item's contributors.

DIR is the root module's folder or the top of the source. It is uploaded as cmpd publish would upload it.

It exits with 0 if the plan was made and nothing denies it, and otherwise with 1.`,
		Example: `  cmpd plan web1 --dir .
  cmpd plan web1 --dir stacks/web --set replicas=3
  cmpd plan web1 --ref bigger-disks --detailed-exitcode`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			return p.plan(cmd.Context(), c, args[0])
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&p.dir, "dir", "", "the folder with the code, or a CloudFormation template's file")
	flags.StringVar(&p.request.Ref, "ref", "", "a branch, tag or commit of the stack's source")
	flags.BoolVar(&p.reportsChanges, "detailed-exitcode", false, "exit with 2 if the plan would change anything")
	addCommentFlag(cmd, &p.request.Reason)
	p.values.addFlags(cmd)
	p.addFlags(cmd)
	return cmd
}

func (p planner) plan(ctx context.Context, c client, stack string) (err error) {
	switch {
	case (p.dir == "") == (p.request.Ref == ""):
		return errors.New("give either --dir, with . for this folder, or --ref")
	case p.reportsChanges && (p.detach || p.dryRun):
		return errors.New("--detailed-exitcode takes no --detach and no --dry-run")
	}
	var origin orders.Origin
	if err := c.get(ctx, route("stacks", stack, "origin"), &origin); err != nil {
		return err
	}
	if p.request.Parameters, err = p.values.read(p.console, c.itemForm(ctx, origin.Item, "")); err != nil {
		return err
	}
	if p.dir != "" {
		if err := p.pack(origin); err != nil {
			return err
		}
	}
	return p.place(ctx, c, route("stacks", stack, "plans"), p.request)
}

// pack puts the folder's code into the request.
func (p *planner) pack(origin orders.Origin) error {
	place, err := filepath.Abs(p.dir)
	if err != nil {
		return fmt.Errorf("finding %s: %w", p.dir, err)
	}
	if _, err := os.Stat(place); err != nil {
		return fmt.Errorf("there is no folder %s", p.dir)
	}
	gather := gatherModule
	if origin.Engine == cloudformation.Engine {
		gather = gatherTemplateFile
	}
	source, top, template, err := gather(place, origin)
	if err != nil {
		return err
	}
	fmt.Fprintln(p.progress(), "Uploading", printable(top))
	archive, err := source.Archive()
	p.request.Archive, p.request.Template = base64.StdEncoding.EncodeToString(archive), template
	return err
}

// gatherModule takes a folder for the source's top if the stack's template is below it, and otherwise for the module.
func gatherModule(dir string, origin orders.Origin) (source *filetree.Tree, top, template string, err error) {
	if !isFolder(dir) {
		return nil, "", "", fmt.Errorf("%s is a file: give the module's folder", dir)
	}
	template = "."
	if isFolder(filepath.Join(dir, origin.Template)) {
		template = origin.Template
	}
	top, template = topOfModule(dir, template, origin.Engine)
	source, err = filetree.ForUpload(top)
	return source, top, template, err
}

// gatherTemplateFile takes a CloudFormation template, its folder, or the top of its source.
func gatherTemplateFile(place string, origin orders.Origin) (source *filetree.Tree, top, template string, err error) {
	for _, name := range []string{"", origin.Template, path.Base(origin.Template)} {
		file := filepath.Join(place, name)
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		if source, top, err = cloudformation.Gather(file); err == nil {
			template, err = filepath.Rel(top, file)
		}
		return source, top, template, err
	}
	return nil, "", "", fmt.Errorf("%s has no %s, which is the stack's template: give the file", place, origin.Template)
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
