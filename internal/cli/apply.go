package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/defs"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/manifest"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

func applyCommand(console Console) *cobra.Command {
	var paths []string
	a := applier{console: console}
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR",
		Short: "Create or change accounts, items, policies and other definitions from YAML",
		Long: `Store the definitions in YAML or JSON files, in any order, all or none.

{env: NAME} and {file: PATH} are read here, and so is a ConfigProvider's source folder, which is uploaded.

With --set and --prune, it also deletes the definitions that an earlier apply of that set had, and these files lack.
It shows them first, and at a terminal it asks.`,
		Example: `  cmpd apply -f examples/aws
  cmpd apply -f account.yaml -f item.yaml --dry-run
  cmpd apply -f definitions --set platform --prune
  cmpd get item web-server | cmpd apply -f -`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if len(paths) == 0 {
				return errors.New("name a file or folder with -f")
			} else if a.prune && a.set == "" {
				return errors.New("--prune needs --set NAME, which says what these files are all of")
			}
			files := loader{console: console}
			for _, path := range paths {
				if err := files.load(path); err != nil {
					return err
				}
			}
			if len(files.documents) == 0 {
				return fmt.Errorf("there are no definitions in %s", strings.Join(paths, ", "))
			}
			if a.client, err = connect(console); err != nil {
				return err
			}
			return a.apply(cmd.Context(), files.documents)
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a file, a folder, or - for standard input; repeatable")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "only check, and show what would change")
	cmd.Flags().StringVar(&a.set, "set", "", "a name for these definitions as a whole, by which --prune knows them")
	cmd.Flags().BoolVar(&a.prune, "prune", false, "delete those of the set that the files no longer have")
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "with --prune, don't ask")
	a.output.addFlag(cmd)
	return cmd
}

type applier struct {
	client
	console            Console
	dryRun, prune, yes bool
	set                string
	output             format
	// onlyTemplate, if set, is the one template of a source that is spoken of.
	onlyTemplate string
}

// applied is defs.Applied as it arrives.
type applied struct {
	defs.Ref
	Action   defs.Action     `json:"action"`
	Version  int             `json:"version"`
	Before   json.RawMessage `json:"before,omitempty"`
	After    json.RawMessage `json:"after"`
	Warnings []string        `json:"warnings,omitempty"`
}

func (a applier) apply(ctx context.Context, documents []manifest.Document) error {
	batch := api.Batch{Set: a.set, Prune: a.prune}
	for _, document := range documents {
		if dir := sourceFolder(document); dir != "" {
			digest, err := a.upload(ctx, dir)
			if err != nil {
				return fmt.Errorf("%s: source: %w", document.Locate(fault.Problem{Location: "source"}), err)
			}
			document.Value.(map[string]any)["source"] = digest
		}
		batch.Definitions = append(batch.Definitions, document.Value)
	}
	if err := a.confirmPruning(ctx, batch); err != nil {
		return locate(err, documents)
	}
	var result postgres.List[applied]
	if err := a.call(ctx, http.MethodPost, "/apply?dry_run="+strconv.FormatBool(a.dryRun), batch, &result); err != nil {
		return locate(err, documents)
	}
	if a.output != "" {
		return a.output.print(a.console.Out, listOf(result.Items), "warnings")
	}
	for _, one := range result.Items {
		if err := a.report(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

// confirmPruning shows what a batch would delete, and at a terminal asks.
func (a applier) confirmPruning(ctx context.Context, batch api.Batch) error {
	if !a.prune || a.dryRun {
		return nil
	}
	var trial postgres.List[applied]
	if err := a.call(ctx, http.MethodPost, "/apply?dry_run=true", batch, &trial); err != nil {
		return err
	}
	gone := slices.DeleteFunc(trial.Items, func(one applied) bool { return one.Action != defs.Pruned })
	asker := follower{console: a.console, output: a.output}
	for _, one := range gone {
		fmt.Fprintf(asker.progress(), "%s is no longer in the set, and will be deleted\n", printable(one.String()))
	}
	return asker.confirm(a.yes || len(gone) == 0, "Go on?")
}

func (c client) upload(ctx context.Context, dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	source, err := filetree.ForUpload(dir)
	if err != nil {
		return "", err
	}
	return c.uploadTree(ctx, source)
}

func (c client) uploadTree(ctx context.Context, source *filetree.Tree) (string, error) {
	archive, err := source.Archive()
	if err != nil {
		return "", err
	}
	var uploaded api.Upload
	err = c.call(ctx, http.MethodPost, "/uploads", archive, &uploaded)
	return uploaded.Source, err
}

// locate gives each problem of a batch its file and line.
func locate(err error, documents []manifest.Document) error {
	var lines []string
	for _, problem := range problems(err) {
		index, field, _ := strings.Cut(strings.TrimPrefix(problem.Location, "["), "]")
		i, notIndex := strconv.Atoi(index)
		if notIndex != nil || i < 0 || i >= len(documents) {
			return err
		}
		problem.Location = strings.TrimPrefix(field, ".")
		lines = append(lines,
			documents[i].Locate(problem)+": "+strings.TrimPrefix(problem.Location+": "+problem.Message, ": "))
	}
	if lines == nil {
		return err
	}
	return fmt.Errorf("nothing was stored\n%s", strings.Join(lines, "\n"))
}

func (a applier) report(ctx context.Context, one applied) error {
	if a.dryRun && one.Action != defs.Unchanged {
		fmt.Fprintf(a.console.Out, "%s would be %s\n", printable(one.String()), one.Action)
		if a.printWarnings(one.Warnings); one.Action == defs.Pruned {
			return nil
		}
		return a.printDiff(one)
	}
	fmt.Fprintf(a.console.Out, "%s %s\n", printable(one.String()), one.Action)
	a.printWarnings(one.Warnings)
	if one.Kind != "ConfigProvider" || a.dryRun || one.Action == defs.Pruned {
		return nil
	}
	return a.printTemplates(ctx, one.Name)
}

func (a applier) printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.console.Out, "  Warning:", printable(warning))
	}
}

func discoverCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:     "discover CONFIG_PROVIDER",
		Short:   "Look for new and changed templates in a config provider's source",
		Example: "  cmpd discover main",
		Args:    arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var read api.Discovered
			err := c.call(cmd.Context(), http.MethodPost, route("config-providers", args[0], "discover"), nil, &read)
			if err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "ConfigProvider %s read\n", args[0])
			a := applier{client: c, console: console}
			a.printWarnings(read.Warnings)
			return a.printTemplates(cmd.Context(), args[0])
		}),
	}
}

func (a applier) printTemplates(ctx context.Context, provider string) error {
	items, err := listAs[templates.Template](ctx, a.client, "/templates", url.Values{"config_provider": {provider}}, 0)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		fmt.Fprintln(a.console.Out, "  it has no templates")
	}
	for _, template := range items {
		if a.onlyTemplate != "" && template.Path != a.onlyTemplate {
			continue
		}
		notes := template.Warnings
		if template.Error != "" {
			notes = []string{"broken: " + template.Error}
		}
		fmt.Fprintln(a.console.Out,
			printable(strings.Join(append([]string{"  template " + template.Path}, notes...), "\n    ")))
	}
	return nil
}

func (a applier) printDiff(one applied) error {
	var before, after bytes.Buffer
	if err := manifest.WriteYAML(&after, one.After); err != nil {
		return err
	}
	if one.Before != nil {
		if err := manifest.WriteYAML(&before, one.Before); err != nil {
			return err
		}
	}
	changes := string(diff.Diff("stored", before.Bytes(), "new", after.Bytes()))
	if _, hunks, ok := strings.Cut(changes, "+++ new\n"); ok {
		fmt.Fprint(a.console.Out, printable(hunks))
	} else {
		fmt.Fprintln(a.console.Out, "  a secret changes")
	}
	return nil
}
