package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cmpd/internal/platform/sandbox"
	"cmpd/internal/server"
)

func serveCommand(console Console) *cobra.Command {
	return serveWith(console, &server.Settings{Version: version()})
}

func serveWith(console Console, settings *server.Settings) *cobra.Command {
	cmd := serverCommand(console, settings, &cobra.Command{
		Use:   "serve",
		Short: "Start the server, with its portal, API and workers",
		Long: `Run the API and the workers. Without --database-url, cmpd starts a private PostgreSQL in its data folder.

Each flag is also a variable: --data-dir is CMPD_DATA_DIR. Several folders in one variable are joined by colons.
Three settings are variables only:
  CMPD_SECRET_KEY        the encryption key, 32 bytes in base64; if unset, it is made and kept in DATA_DIR/secret.key
  CMPD_NEW_SECRET_KEY    used in its place once cmpd key rotate has made it the key
  CMPD_BOOTSTRAP_TOKEN   at the first start, becomes a token of the user admin; if unset, see DATA_DIR/admin.token`,
		Example: `  cmpd serve
  cmpd serve --listen :8080 --database-url postgres://cmpd@db.example.com/cmpd
  cmpd serve --offline --engine-dir /opt/terraform --provider-dir /opt/providers`,
	})
	cmd.Flags().StringVar(&settings.Listen, "listen", "127.0.0.1:8080", "the address to listen on")
	cmd.Flags().StringVar(&settings.TLSCert, "tls-cert", "",
		"a PEM file with the certificate and its chain, to speak HTTPS; read again when it changes")
	cmd.Flags().StringVar(&settings.TLSKey, "tls-key", "", "a PEM file with that certificate's key")
	cmd.Flags().StringSliceVar(&settings.TrustedProxies, "trusted-proxy", nil,
		"an address or CIDR range whose X-Forwarded-For and -Proto count; repeatable")
	cmd.Flags().IntVar(&settings.RateLimit, "rate-limit", 1000,
		"the requests a second of one user, and ten times those of an address that has not signed in; 0 for no limit")
	retentionFlag(cmd.Flags(), &settings.Retention.Logs, "keep-logs", "90d", "an order's log is kept after its end")
	retentionFlag(cmd.Flags(), &settings.Retention.Plans, "keep-plans", "30d", "an order's plan is kept after its end")
	cmd.Flags().BoolVar(&settings.Demo, "demo", false, "load examples that need no cloud and no download")
	return cmd
}

// ServeSettings gives the settings that `cmpd serve` takes from these flags and from the console's variables.
func ServeSettings(console Console, flags []string) (server.Settings, error) {
	settings := server.Settings{Version: version()}
	cmd := serveWith(console, &settings)
	if err := cmd.ParseFlags(flags); err != nil {
		return server.Settings{}, err
	}
	err := settingsFromEnv(&settings, cmd.Flags(), console)
	return settings, err
}

// settingsFromEnv completes a server's settings from the console's variables.
func settingsFromEnv(settings *server.Settings, flags *pflag.FlagSet, console Console) error {
	keysFromEnv(settings, console)
	settings.BootstrapToken = console.env("CMPD_BOOTSTRAP_TOKEN")
	return flagsFromEnv(flags, console)
}

func workerCommand(console Console) *cobra.Command {
	return serverCommand(console, &server.Settings{Version: version(), WorkerOnly: true}, &cobra.Command{
		Use:   "worker",
		Short: "Carry out orders for a server on another machine",
		Long: `Run workers only. It needs the server's database, and its key in CMPD_SECRET_KEY. It listens on no port.
Keep its data folder across restarts: after a crash, the newest state is there. Each flag is also a CMPD_… variable.`,
		Example: `  cmpd worker --database-url postgres://cmpd@db.example.com/cmpd
  cmpd worker --database-url postgres://cmpd@db.example.com/cmpd --node frankfurt --workers 8`,
	})
}

// serverCommand adds what serve and worker share.
func serverCommand(console Console, settings *server.Settings, cmd *cobra.Command) *cobra.Command {
	machineCommand(console, settings, cmd, func(ctx context.Context, log *slog.Logger) error {
		running, err := server.Start(ctx, *settings, log)
		if err != nil {
			return err
		}
		<-ctx.Done()
		log.Info("stopping")
		running.Stop()
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&settings.DataDir, "data-dir", userDir(console, "XDG_DATA_HOME", ".local/share"),
		"the folder for the private database, the key, caches and work folders")
	flags.StringVar(&settings.DatabaseURL, "database-url", "", "an outside PostgreSQL, 15 or later")
	flags.StringVar(&settings.PublicURL, "public-url", "",
		"the address at which people reach the server, for links, for signing in, and as the issuer of tokens")
	flags.IntVar(&settings.Workers, "workers", 4, "how many orders run at once, besides those on agents; 0 for none")
	flags.StringArrayVar(&settings.Nodes, "node", nil, "also take the steps whose NodeAddress is this; repeatable")
	flags.DurationVar(&settings.OrderTimeout, "order-timeout", 12*time.Hour,
		"how long an order may run, unless its item has a timeout")
	flags.DurationVar(&settings.CancelGrace, "cancel-grace", 2*time.Minute,
		"how long an engine that is told to stop gets, before it is killed")
	flags.DurationVar(&settings.AgentTimeout, "agent-timeout", 2*time.Minute,
		"how long a run's agent or SSH host may be silent, before its order is interrupted")
	return cmd
}

// machineCommand adds what each command has that runs engines.
func machineCommand(
	console Console, settings *server.Settings, cmd *cobra.Command, run func(context.Context, *slog.Logger) error,
) {
	var logFormat, logLevel string
	settings.LoginDir = userDir(console, "XDG_CONFIG_HOME", ".config")
	if usual := userDir(console, "XDG_DATA_HOME", ".local/share"); usual != "" {
		settings.UsualDataDirs = []string{usual, usual + "-agent"}
	}
	cmd.Args = arguments(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settingsFromEnv(settings, cmd.Flags(), console); err != nil {
			return err
		}
		log, err := newLog(console, logFormat, logLevel)
		if err != nil {
			return err
		}
		if err := run(cmd.Context(), log); err != nil {
			return err
		}
		log.Info("stopped")
		return nil
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&settings.EngineDirs, "engine-dir", nil,
		"where to look for terraform and tofu before PATH; repeatable")
	flags.StringVar(&settings.EngineUser, "engine-user", "",
		"run engines as this user, who can't read the data folder or cmpd's environment; needs root")
	flags.StringVar((*string)(&settings.Sandbox), "sandbox", string(sandbox.Auto),
		"auto keeps runs from cmpd and each other; strict also from all but their folder and the system; or off")
	flags.StringArrayVar(&settings.ProviderDirs, "provider-dir", nil,
		"a filesystem mirror to take providers from; repeatable")
	flags.StringVar(&settings.ProviderMirror, "provider-mirror", "",
		"a network mirror to take providers from, instead of their registries")
	flags.StringVar(&settings.EngineMirror, "engine-mirror", "",
		"a mirror of HashiCorp's releases to download Terraform from")
	flags.StringVar(&settings.EngineMirrorKey, "engine-mirror-key", "",
		"a file with the PGP key that signs that mirror's checksums, if it is not HashiCorp's")
	flags.BoolVar(&settings.Offline, "offline", false, "download no engine, provider or registry module")
	flags.DurationVar(&settings.StopGrace, "stop-grace", 20*time.Second,
		"how long running orders get to finish when it stops")
	retentionFlag(flags, &settings.Retention.Caches, "keep-caches", "30d",
		"a prepared folder, provider or downloaded engine is kept after its last use")
	flags.StringVar(&logFormat, "log-format", "json", "json or text")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
}

// userDir gives cmpd's folder under one of the user's own; empty for a user with no home.
func userDir(console Console, variable, underHome string) string {
	if console.env(variable) == "" && console.env("HOME") == "" {
		return ""
	}
	return filepath.Join(cmp.Or(console.env(variable), filepath.Join(console.env("HOME"), underHome)), "cmpd")
}

// flagsFromEnv sets each flag that was not given from its CMPD_… variable.
func flagsFromEnv(flags *pflag.FlagSet, console Console) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "CMPD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		values := []string{console.env(variable)}
		if flag.Changed || values[0] == "" {
			return
		}
		if flag.Value.Type() == "stringArray" {
			values = filepath.SplitList(values[0])
		}
		for _, value := range values {
			if flag.Value.Set(value) != nil {
				err = errors.Join(err, fmt.Errorf("%s is %q, which is no %s", variable, value, flag.Value.Type()))
			}
		}
	})
	return err
}

func newLog(console Console, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, errors.New("--log-level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(console.Err, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(console.Err, options)), nil
	}
	return nil, errors.New("--log-format must be json or text")
}
