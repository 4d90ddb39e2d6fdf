package prepared

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/executor/local"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
)

// builder makes one prepared folder.
type builder struct {
	Cache
	Request
	run    *local.Run
	folder local.Folder
	// root is the root module's folder, and parked is where the whole folder waits for its stored modules.
	root, parked string
}

func (b builder) build(ctx context.Context) error {
	if b.Files.Downloads != nil && fsutil.Exists(b.parked) {
		return b.finishParked()
	}
	if driver.IsUnpublished(b.Files.Version) {
		b.run.Log(fmt.Sprintf("Preparing the code for %s.", b.Binary))
	} else {
		b.run.Log(fmt.Sprintf("Preparing the template for %s. Later orders of this version skip this.", b.Binary))
	}
	downloads := b.Module.CallsRemote && b.Files.Downloads == nil
	if downloads && b.Providers.Offline && len(b.Module.FromRegistry) > 0 {
		return fmt.Errorf("the template calls the module %s, and --offline forbids downloading it: "+
			"copy it into the source, and call it by a relative path", strings.Join(b.Module.FromRegistry, ", "))
	}
	if err := b.unpack(); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	statePath, err := b.useLocalState()
	if err != nil {
		return fmt.Errorf("overriding the template's backend: %w", err)
	}
	if err := b.initWithProviders(ctx); err != nil {
		return err
	}
	if err := overrides.CheckBackend(b.root, statePath); err != nil {
		return err
	}
	origin := Origin{TemplateVersion: b.Files.Version, Engine: b.Binary.Name, EngineVersion: b.Binary.Version.String()}
	if err := fsutil.Write(b.folder.File(originFile), []byte(jsonval.Text(origin))); err != nil {
		return err
	}
	if downloads {
		return b.park()
	}
	return nil
}

func (b builder) unpack() error {
	if err := b.Files.Source.Extract(b.folder.Source(), b.Module.Repairs); err != nil {
		return err
	}
	// This file stays, since every command that reads the module needs those values.
	if values := b.Module.InitVariables; values != nil {
		if err := overrides.WriteLast(b.root, ".auto.tfvars.json", values); err != nil {
			return err
		}
	}
	if b.Files.Downloads == nil {
		return nil
	}
	return ExtractModules(b.Files.Downloads, b.root)
}

// useLocalState points the template at a state outside its source, and gives the path that the backend has.
// That is relative, so that it holds in each copy of the folder.
func (b builder) useLocalState() (string, error) {
	statePath, err := filepath.Rel(b.root, tfcli.StateFile(b.folder, ""))
	if err != nil {
		return "", err
	}
	if err := overrides.WriteBackend(b.root, statePath); err != nil {
		return "", err
	}
	workspace := b.Module.Workspace
	if overrides.IsDefaultWorkspace(workspace) {
		return statePath, nil
	}
	if err := overrides.SelectWorkspace(b.root, workspace); err != nil {
		return "", err
	}
	return statePath, fsutil.Write(tfcli.StateFile(b.folder, workspace), nil)
}

func (b builder) initWithProviders(ctx context.Context) error {
	private := b.folder.File(tfcli.PrivateDir)
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(private)
	mirrors, err := b.Providers.Mirrors(b.Binary.Name, private)
	if err != nil {
		return err
	}
	unchecked, err := b.writeLockFile(mirrors)
	if err != nil {
		return err
	}
	if err := b.init(ctx, private, mirrors); err != nil {
		return err
	}
	return b.storeProviders(ctx, unchecked)
}

// writeLockFile writes the one that init starts from, and gives the template's own entries that have lost their hashes.
func (b builder) writeLockFile(mirrors []string) ([]lockfile.Provider, error) {
	if b.Module.LockFile != "" {
		return nil, fsutil.Write(filepath.Join(b.root, lockfile.Name), []byte(b.Module.LockFile))
	}
	_, own, err := lockfile.Read(b.root)
	if err != nil {
		return nil, err
	}
	adapted, unchecked := providers.AdaptLock(own, b.Binary.Name, b.Module.ProviderVersions, mirrors)
	return unchecked, lockfile.Write(b.root, adapted)
}

func (b builder) init(ctx context.Context, private string, mirrors []string) error {
	env, err := b.Auth.Env(private)
	if err != nil {
		return err
	}
	cliConfig := filepath.Join(private, "cli.tfrc")
	if err := fsutil.Write(cliConfig, b.Providers.CLIConfig(mirrors, b.Auth.TokensByHost())); err != nil {
		return err
	}
	env["TF_CLI_CONFIG_FILE"] = cliConfig
	removeConstraints, err := overrides.ConstrainProviders(b.root, b.Module.ProviderVersions)
	if err != nil {
		return err
	}
	launch := tfcli.Launch(b.run, b.root, func(tf *tfexec.Terraform) error { return tf.Init(ctx) })
	if output, err := b.run.Capture(b.folder, tfcli.Command(b.Binary, env, attach.Provider{}), launch); err != nil {
		return b.explain(err, string(output))
	}
	if err := b.DataDir.TakeBack(b.folder, "init", b.mayLeadOut); err != nil {
		return err
	}
	return removeConstraints()
}

// mayLeadOut accepts the links among downloaded modules, which are never followed, and those to providers.
func (b builder) mayLeadOut(link string) bool {
	return strings.HasPrefix(link, ModulesDir(b.root)+"/") || b.Providers.IsLinkToMirror(b.root, link)
}

func (b builder) explain(failure error, output string) error {
	engine := b.Binary.Name
	_, reason, found := strings.Cut(output, "Error: ")
	if !found {
		return fmt.Errorf("%s init: %w %s", engine, failure, output)
	}
	reason = strings.TrimSpace(reason)
	if b.Providers.Offline && strings.Contains(reason, "provider") {
		reason += fmt.Sprintf("\n\ncmpd is --offline. Put the provider in a --provider-dir, as "+
			"HOST/NAMESPACE/TYPE/VERSION/%s/; `%s providers mirror DIR` makes such a folder.",
			providers.Platform, engine)
	}
	return fmt.Errorf("%s init: %s", engine, reason)
}

// storeProviders moves those that init installed into the store, and keeps its lock file at the top of the folder.
func (b builder) storeProviders(ctx context.Context, unchecked []lockfile.Provider) error {
	lockFile, locked, err := lockfile.Read(b.root)
	if err != nil {
		return err
	}
	for i, provider := range locked {
		if err := b.storeProvider(ctx, provider); err != nil {
			return err
		}
		if slices.ContainsFunc(unchecked, func(own lockfile.Provider) bool { return sharesNoHash(own, provider) }) {
			b.run.Log(fmt.Sprintf("Warning: the template's lock file has no hash for this %s build of %s %s, "+
				"so only its version was checked.", providers.Platform, provider.Address, provider.Version))
		}
		// With no hashes the engine doesn't hash each provider at every start, which takes seconds for a large one.
		locked[i].Hashes = nil
	}
	if err := fsutil.Write(b.folder.File(lockfile.Name), lockFile); err != nil {
		return err
	}
	if err := lockfile.Write(b.root, locked); err != nil {
		return err
	}
	return attach.Choose(b.folder, b.root, locked)
}

// storeProvider leaves that of unpublished code where it is. Such code chooses its hash too, and every later init would
// take it from the store.
func (b builder) storeProvider(ctx context.Context, provider lockfile.Provider) error {
	if driver.IsUnpublished(b.Files.Version) {
		return providers.KeepInPlace(b.root, provider)
	}
	return b.Providers.Add(ctx, b.root, provider)
}

// sharesNoHash reports whether two entries are of one provider, and have no hash in common.
func sharesNoHash(a, b lockfile.Provider) bool {
	inBoth := func(hash string) bool { return slices.Contains(b.Hashes, hash) }
	return a.Address == b.Address && !slices.ContainsFunc(a.Hashes, inBoth)
}
