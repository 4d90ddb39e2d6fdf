package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// initializer makes one prepared folder.
type initializer struct {
	*Runner
	engine Engine
	module Module
	dir    folder
	root   string
	log    func(line string)
}

func (in initializer) run(ctx context.Context) error {
	if err := in.module.Extract(ctx, in.dir.source()); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	modulesDir := filepath.Join(in.root, ".terraform", "modules")
	download := in.module.Modules != nil
	if download {
		restored, err := in.module.Modules.Restore(ctx, modulesDir)
		if err != nil {
			return err
		}
		download = !restored
	}
	if download && in.Offline && len(in.module.FromRegistry) > 0 {
		return fmt.Errorf("the template calls the module %s, and --offline forbids downloading it: "+
			"copy it into the source, and call it by a relative path", strings.Join(in.module.FromRegistry, ", "))
	}
	statePath, err := overrideBackend(in.dir, in.root)
	if err != nil {
		return err
	}
	if workspace := in.module.Workspace; workspace != "" && workspace != "default" {
		if err := errors.Join(writeFile(filepath.Join(in.root, ".terraform", "environment"), []byte(workspace)),
			writeFile(in.dir.statePath(workspace), nil)); err != nil {
			return err
		}
	}
	if err := in.initWithProviders(ctx); err != nil {
		return err
	}
	if err := checkBackend(in.root, statePath); err != nil || !download {
		return err
	}
	if err := in.module.Modules.Keep(ctx, modulesDir); err != nil {
		return err
	}
	// What was stored is what runs: another worker may have been first, and a clone's history need not be copied for each order.
	if err := removeAll(modulesDir); err != nil {
		return err
	}
	_, err = in.module.Modules.Restore(ctx, modulesDir)
	return err
}

func (in initializer) initWithProviders(ctx context.Context) error {
	private := in.dir.file("private")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(private)
	mirrors, err := in.mirrors(in.engine, private)
	if err != nil {
		return err
	}
	var unchecked []Provider
	if in.module.LockFile != "" {
		err = writeFile(filepath.Join(in.root, lockFileName), []byte(in.module.LockFile))
	} else {
		unchecked, err = adaptLockFile(in.root, in.engine, in.module, mirrors)
	}
	if err != nil {
		return err
	}
	if err := in.init(ctx, private, mirrors); err != nil {
		return err
	}
	lockFile, providers, err := readLockFile(in.root)
	if err != nil {
		return err
	}
	for i, provider := range providers {
		if err := in.moveToStore(ctx, in.root, provider); err != nil {
			return err
		}
		if slices.ContainsFunc(unchecked, func(own Provider) bool {
			return own.Address == provider.Address && !slices.ContainsFunc(own.Hashes, func(hash string) bool { return slices.Contains(provider.Hashes, hash) })
		}) {
			in.log(fmt.Sprintf("Warning: the template's lock file has no hash for this %s build of %s %s, so only its version was checked.",
				platform, provider.Address, provider.Version))
		}
		// With no hashes the engine doesn't hash each provider at every start, which takes seconds for a large one.
		providers[i].Hashes = nil
	}
	return errors.Join(writeFile(in.dir.file(lockFileName), lockFile), writeLockFile(in.root, providers), in.noteAttachable(providers))
}

func (in initializer) init(ctx context.Context, private string, mirrors []string) error {
	env, err := in.module.GitEnv(private)
	if err != nil {
		return err
	}
	env["TF_CLI_CONFIG_FILE"] = filepath.Join(private, "cli.tfrc")
	unconstrain, err := constrainProviders(in.root, in.module.ProviderVersions)
	if err = errors.Join(err, writeFile(env["TF_CLI_CONFIG_FILE"], in.cliConfig(mirrors, in.module.RegistryTokens))); err != nil {
		return err
	}
	if err := in.execute(in.dir, in.root, in.engine, env, func(tf *tfexec.Terraform) error { return tf.Init(ctx) }); err != nil {
		return in.explain(err)
	}
	if err := in.takeBack(); err != nil {
		return err
	}
	return errors.Join(unconstrain(), os.Remove(in.dir.file(outputFile)))
}

func (in initializer) explain(cause error) error {
	output, _ := os.ReadFile(in.dir.file(outputFile))
	_, said, found := strings.Cut(string(output), "Error: ")
	if !found {
		return fmt.Errorf("%s init: %w %s", in.engine.Name, cause, output)
	}
	said = strings.TrimSpace(said)
	if in.Offline && strings.Contains(said, "provider") {
		said += "\n\ncmpd is --offline. Put the provider in a --provider-dir, as HOST/NAMESPACE/TYPE/VERSION/" + platform +
			"/; `" + in.engine.Name + " providers mirror DIR` makes such a folder."
	}
	return fmt.Errorf("%s init: %s", in.engine.Name, said)
}
