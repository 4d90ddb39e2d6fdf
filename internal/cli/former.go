package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
)

const noBackend = "none"

const noBackendFound = "Warning: no former backend was found, so a template that reads this state will get the old " +
	"copy. To name it: cmpd amend STACK --former-backend TYPE --backend-config KEY=VALUE"

// backendFlags name a stack's former backend.
type backendFlags struct {
	backendType, workspace string
	settings               []string
}

func (f *backendFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.backendType, "former-backend", "",
		"the type of the backend that had the state, such as s3; or none")
	cmd.Flags().StringArrayVar(&f.settings, "backend-config", nil,
		"a setting of the former backend, as KEY=VALUE; repeatable")
	cmd.Flags().StringVar(&f.workspace, "former-workspace", "", "the state's workspace in the former backend")
}

// backend gives nil if the flags name none, and one with no type if they say that there is none.
func (f backendFlags) backend(warnings io.Writer) (*driver.Backend, error) {
	switch hasType := f.backendType != "" && f.backendType != noBackend; {
	case !hasType && (f.settings != nil || f.workspace != ""):
		return nil, errors.New("--backend-config and --former-workspace need --former-backend TYPE")
	case f.backendType == "":
		return nil, nil
	case !hasType:
		return &driver.Backend{}, nil
	}
	backend := &driver.Backend{Type: f.backendType, Workspace: f.workspace}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, errors.New("--backend-config takes KEY=VALUE")
		}
		if known := terraform.BackendSettings(f.backendType); known != nil && !slices.Contains(known, name) {
			fmt.Fprintf(warnings, "Warning: %q is left out, since it does not say where the state is%s\n",
				name, fault.Suggest(name, known))
			continue
		}
		terraform.SetBackendSetting(backend, name, value)
	}
	return backend, nil
}

// placeImport looks for the former backend in the checkout that a state has come from, unless one is given. An import
// is not refused for one that it has only found.
func (f follower) placeImport(ctx context.Context, c client, request orders.ImportRequest, stateFile string) error {
	if request.FormerBackend != nil || stateFile == "" {
		return f.place(ctx, c, "/imports", request)
	}
	if stateFile == "-" {
		stateFile = ""
	}
	request.FormerBackend = terraform.FindFormerBackend(stateFile, func(name string) string {
		value, _ := f.console.Env(name)
		return value
	})
	if request.FormerBackend == nil {
		fmt.Fprintln(f.console.Err, noBackendFound)
		return f.place(ctx, c, "/imports", request)
	}
	fmt.Fprintln(f.progress(), printable("Former backend, from the checkout: "+describeBackend(*request.FormerBackend)))
	err := f.place(ctx, c, "/imports", request)
	refused, ok := errors.AsType[*refusal](err)
	if !ok ||
		!slices.ContainsFunc(refused.Errors, func(p fault.Problem) bool { return p.Location == "former_backend" }) {
		return err
	}
	fmt.Fprintln(f.console.Err, printable("Warning: the former backend is left out: "+refused.Detail))
	request.FormerBackend = nil
	return f.place(ctx, c, "/imports", request)
}

// describeBackend leaves out the address of an http backend, which may hold a token.
func describeBackend(backend driver.Backend) string {
	text := backend.Type
	if len(backend.Config) > 0 && backend.Type != "http" {
		text += " " + jsonval.Text(backend.Config)
	}
	if backend.Workspace != "" {
		text += ", workspace " + backend.Workspace
	}
	return text
}
