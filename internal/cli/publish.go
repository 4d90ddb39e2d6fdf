package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/catalog"
	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

type publisher struct {
	applier
	name, title, template, ref, credential, engine string
	accounts                                       []string
	// folderName is set if a folder was given for the one template in it.
	folderName string
}

func publishCommand(console Console) *cobra.Command {
	p := publisher{applier: applier{console: console}}
	cmd := &cobra.Command{
		Use:   "publish DIR|FILE|URL",
		Short: "Add a Terraform module or a CloudFormation template to the catalog",
		Long: `Make a config provider and a catalog item of a module or a template, on this machine or in git.
Run it again to publish a change: what a designer has added to the item stays.

If a folder's module reaches above it, as with ../modules, the upload starts that far up.
With a CloudFormation template, it has only that file, the local files that it names, and a README.md beside it.`,
		Example: `  cmpd publish ./network
  cmpd publish ./queue.yaml
  cmpd publish https://git.example.com/team/infra.git --ref v2.1.0 --template stacks/app --credential team-git
  cmpd publish 'git@git.example.com:team/infra.git//stacks/app?ref=main' --name app`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			p.client = c
			return p.publish(cmd.Context(), args[0])
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&p.name, "name", "", "the item's name; by default that of the module's folder, or of the file")
	flags.StringVar(&p.title, "title", "", "the item's title")
	flags.StringVar(&p.template, "template", "",
		"the module's folder or the template's file in the source; by default its top")
	flags.StringVar(&p.ref, "ref", "", "the branch, tag or commit")
	flags.StringVar(&p.credential, "credential", "", "the Credential for git and private modules")
	flags.StringVar(&p.engine, "engine", "", "terraform or tofu, for a module; by default it follows from the files")
	flags.StringArrayVar(&p.accounts, "account", nil, "an account that it may be ordered in; repeatable")
	return cmd
}

// credentialField names the one for a config provider's source. Its credential may be what signs in at its url.
func credentialField(provider map[string]any) string {
	address, _ := provider["url"].(string)
	if provider["source_credential"] != nil || strings.Contains(address, "://") {
		return "source_credential"
	}
	return "credential"
}

// moduleAddress splits an address as Terraform writes it: git::URL//FOLDER?ref=REF.
var moduleAddress = regexp.MustCompile(`^(?:git::)?((?:\w+:///?)?.*?)(?://([^?]*))?(?:\?ref=(.*))?$`)

func (p publisher) publish(ctx context.Context, from string) (err error) {
	source, top := "", ""
	if parts := moduleAddress.FindStringSubmatch(from); git.IsURL(from) && parts != nil {
		ref, _ := url.QueryUnescape(parts[3])
		source, top = parts[1], strings.TrimSuffix(strings.ReplaceAll(parts[1], ":", "/"), ".git")
		p.template, p.ref = cmp.Or(p.template, parts[2]), cmp.Or(p.ref, ref)
	} else if source, top, err = p.uploadLocal(ctx, from); err != nil {
		return err
	}
	place, named := path.Join(top, p.template), p.name != ""
	stem := path.Base(place)
	if cloudformation.HasExtension(p.template) {
		stem = strings.TrimSuffix(stem, path.Ext(stem))
	}
	p.name = cmp.Or(p.name, strings.TrimLeft(cmp.Or(p.folderName, stem), "-"))
	// prod/app and dev/app both come to the name app.
	origin := "Published from " + path.Join(path.Base(path.Dir(place)), path.Base(place)) + "."

	provider, item := map[string]any{}, map[string]any{}
	if err := p.existing(ctx, "config-providers", &provider); err != nil {
		return err
	}
	if err := p.existing(ctx, "catalog-items", &item); err != nil {
		return err
	}
	if len(provider)+len(item) > 0 && item["config_provider"] != p.name {
		return fmt.Errorf(
			"an item or a config provider named %s exists that cmpd publish did not make: choose another --name",
			p.name)
	}
	earlier, _ := provider["description"].(string)
	if !named && strings.HasPrefix(earlier, "Published from ") && earlier != origin {
		return fmt.Errorf("the item %s is another module's (%s) Give --name: a new one, or %[1]s to replace it",
			p.name, earlier)
	}
	if provider["source"] != source {
		delete(provider, "ref")
	}
	setFields(provider, map[string]string{
		"kind": "ConfigProvider", "name": p.name, "description": origin, "source": source,
		"ref": p.ref, credentialField(provider): p.credential,
	})
	setFields(item, map[string]string{
		"kind": "CatalogItem", "name": p.name, "config_provider": p.name, "title": p.title, "engine": p.engine,
		"template": cmp.Or(p.template, "."),
	})
	if p.accounts != nil {
		item["accounts"] = p.accounts
	}
	p.onlyTemplate = path.Clean(p.template)
	before, err := p.newestVersion(ctx)
	if err != nil {
		return err
	}
	var result postgres.List[applied]
	batch := api.Batch{Definitions: []any{provider, item}}
	if err := p.call(ctx, http.MethodPost, "/apply", batch, &result); err != nil {
		asFlags := strings.NewReplacer("[0].", "", "[1].template:", "--template:", "[1].", "")
		return errors.New(asFlags.Replace(err.Error()))
	}
	for _, one := range result.Items {
		if err := p.report(ctx, one); err != nil {
			return err
		}
	}
	if err := p.sayIfNew(ctx, before); err != nil {
		return err
	}
	return p.sayHowToOrder(ctx)
}

// newestVersion gives that of the template; empty if the server has none.
func (p publisher) newestVersion(ctx context.Context) (string, error) {
	all, err := listAs[templates.Template](ctx, p.client, "/templates", url.Values{"config_provider": {p.name}}, 0)
	if err != nil && !isNotFound(err) {
		return "", err
	}
	for _, template := range all {
		if template.Path == p.onlyTemplate {
			return template.Version, nil
		}
	}
	return "", nil
}

// sayIfNew says what became of a template that had a version before.
func (p publisher) sayIfNew(ctx context.Context, before string) error {
	if before == "" {
		return nil
	}
	after, err := p.newestVersion(ctx)
	if err != nil {
		return err
	}
	news := "The template has a new version:"
	if after == before {
		news = "The template has not changed, and keeps its version:"
	}
	fmt.Fprintln(p.console.Out, news, cell(forDisplay("version", after)))
	return nil
}

func setFields(definition map[string]any, fields map[string]string) {
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	for name, value := range fields {
		definition[name] = value
	}
}

func (p publisher) existing(ctx context.Context, plural string, into *map[string]any) error {
	err := p.get(ctx, route(plural, p.name), into)
	if isNotFound(err) {
		return nil
	}
	return err
}

// uploadLocal gives the upload's digest, and the folder that it starts at.
func (p *publisher) uploadLocal(ctx context.Context, from string) (digest, top string, err error) {
	place, err := filepath.Abs(from)
	if err != nil {
		return "", "", fmt.Errorf("finding %s: %w", from, err)
	}
	info, err := os.Stat(place)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("%s is neither a folder nor a git URL, and there is no such file", from)
	case info.IsDir():
		only := onlyTemplate(p.console, place)
		if only == "" || p.template != "" {
			return p.uploadModule(ctx, place)
		}
		p.folderName, place = filepath.Base(place), only
	case p.template != "":
		return "", "", fmt.Errorf("%s is the template itself: leave out --template", from)
	}
	source, top, err := cloudformation.Gather(place)
	if err != nil {
		return "", "", err
	}
	p.template = strings.TrimPrefix(place[len(top):], "/")
	fmt.Fprintf(p.console.Out, "Uploading %s from %s\n", printable(fault.Some(source.Paths(), 8)), printable(top))
	digest, err = p.uploadTree(ctx, source)
	return digest, top, err
}

// onlyTemplate gives the one CloudFormation template of a folder that is no module; empty for any other folder.
// What can't be read is left for the upload to report.
func onlyTemplate(console Console, dir string) string {
	entries, _ := os.ReadDir(dir)
	var found []string
	for _, entry := range entries {
		if terraform.IsModuleFile(entry.Name()) {
			return ""
		}
		if !entry.Type().IsRegular() || !cloudformation.HasExtension(entry.Name()) {
			continue
		}
		file := filepath.Join(dir, entry.Name())
		if data, err := readFile(console, file); err == nil && cloudformation.IsTemplate(file, data) {
			found = append(found, file)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// uploadModule uploads all that the module reaches, and gives the upload's digest and the folder that it starts at.
func (p *publisher) uploadModule(ctx context.Context, dir string) (digest, top string, err error) {
	top, p.template = topOfModule(dir, p.template, p.engine)
	fmt.Fprintln(p.console.Out, "Uploading", printable(top))
	digest, err = p.upload(ctx, top)
	return digest, top, err
}

// topOfModule gives the smallest folder, from dir up, that holds all that a module in dir reaches, and the module's
// path from there.
func topOfModule(dir, module, engine string) (top, within string) {
	const furthestUp = 4
	for up := 0; ; up++ {
		source, err := filetree.ForUpload(dir)
		outside := err == nil && terraform.ReachesOutside(source, engine, path.Clean(module))
		// The top of a repository is as far as its modules can mean.
		_, notTop := os.Stat(filepath.Join(dir, ".git"))
		if !outside || up == furthestUp || notTop == nil || filepath.Dir(dir) == "/" {
			return dir, module
		}
		module, dir = path.Join(filepath.Base(dir), module), filepath.Dir(dir)
	}
}

// sayHowToOrder also makes the account local on a server that has none, if the template needs no cloud.
func (p publisher) sayHowToOrder(ctx context.Context) error {
	var form struct {
		Required []string         `json:"required"`
		Accounts []catalog.Choice `json:"x-accounts"`
		Clouds   []string         `json:"x-clouds"`
	}
	if err := p.get(ctx, route("catalog-items", p.name, "form"), &form); err != nil {
		return err
	}
	served := slices.ContainsFunc(form.Accounts, func(account catalog.Choice) bool {
		return slices.Contains(form.Clouds, account.Cloud)
	})
	command := "cmpd order " + shellWord(p.name) + " --stack NAME"
	switch {
	case len(form.Clouds) > 0 && !served:
		fmt.Fprintf(p.console.Out, "It needs a ServiceAccount of the cloud %s, and its Credential.\n",
			printable(strings.Join(form.Clouds, " or ")))
	case len(form.Accounts) == 0:
		account := map[string]string{"cloud": "local"}
		if err := p.call(ctx, http.MethodPut, route("service-accounts", "local"), account, nil); err != nil {
			return err
		}
		fmt.Fprintln(p.console.Out, "ServiceAccount local created")
	case len(form.Accounts) > 1:
		command += " --account ACCOUNT"
	case len(form.Accounts[0].Locations) > 1:
		command += " --location " + shellWord(form.Accounts[0].Locations[0])
	}
	for _, name := range form.Required {
		command += " --set " + name + "=…"
	}
	fmt.Fprintln(p.console.Out, printable("To order it: "+command))
	return nil
}

var plainWord = regexp.MustCompile(`^[\w.-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
