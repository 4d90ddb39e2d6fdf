package deploy

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// The parameters that the server also sets on each order, under the same names.
const (
	ConfigurationParameters = "ConfigurationParameters"
	ProviderParameters      = "ProviderParameters"
	TemplateParameters      = "TemplateParameters"
)

var declared = []capi.Parameter{
	{Name: "AdditionalParameters", Object: true, Description: "ServerType, which must be one that cmpd runs on."},
	{Name: "ConfigMgmtProviderInfo", Description: "The credential of an SSH host, or for private modules, if any."},
	{
		Name: ConfigurationParameters, Required: true, Object: true,
		Description: "The template version, the engine, the workspace and versions of providers.",
	},
	{Name: "NodeAddress", Description: "Which workers run the step, or an SSH host. local, or nothing, is any worker."},
	{
		Name: ProviderParameters, Object: true,
		Description: "variables, env, providers and bucket: the mapped credentials and location.",
	},
	{
		Name: "Script", Required: true, Choices: []string{"apply", "destroy"},
		Description: "The action: apply or destroy. It is never shell text.",
	},
	{Name: TemplateParameters, Object: true, Description: "The values of the template's variables."},
}

// Configuration says what to run, and with which engine.
type Configuration struct {
	TemplateVersion string `json:"template_version"`
	driver.Settings
	// SourceOrigin is where the config provider's token may go, unless its credential names hosts.
	SourceOrigin string `json:"source_origin,omitempty"`
	// SourceCredential names the one for private modules, in the place of the ConfigMgmtProviderInfo.
	SourceCredential string `json:"source_credential,omitempty"`
	// Organization is set if the NodeAddress is that of HCP Terraform or Terraform Enterprise.
	Organization string `json:"organization,omitempty"`
}

// parameters are those of a call, checked.
type parameters struct {
	Configuration
	creds.Supply
	destroy bool
	// node is empty where any worker will do.
	node string
	// nodeCredential has the fields of the ConfigMgmtProviderInfo, in clear. It is nil if that is empty.
	nodeCredential map[string]string
	values         map[string]any
}

// checkedParameters gives the declared parameters, each with the part of readParameters that is about it.
func checkedParameters(drivers driver.Set) []capi.Parameter {
	all := slices.Clone(declared)
	for i, parameter := range all {
		if !parameter.Object {
			continue
		}
		all[i].Check = func(value any) error {
			_, problems := decodeParameters(map[string]any{parameter.Name: value}, drivers)
			for _, problem := range problems {
				if strings.HasPrefix(problem.Location, parameter.Name) {
					return errors.New(problem.Message)
				}
			}
			return nil
		}
	}
	return all
}

func readParameters(given map[string]any, drivers driver.Set) (parameters, error) {
	r, problems := decodeParameters(given, drivers)
	return r, asParameterError(problems)
}

func decodeParameters(given map[string]any, drivers driver.Set) (r parameters, problems fault.Problems) {
	var additional struct {
		ServerType string `json:"ServerType"`
	}
	defs.Decode(&problems, "AdditionalParameters", given["AdditionalParameters"], &additional)
	defs.Decode(&problems, ConfigurationParameters, given[ConfigurationParameters], &r.Configuration)
	defs.Decode(&problems, ProviderParameters, given[ProviderParameters], &r.Supply)
	defs.Decode(&problems, TemplateParameters, given[TemplateParameters], &r.values)

	if additional.ServerType != "" && !strings.EqualFold(additional.ServerType, runtime.GOOS) {
		problems.Add("AdditionalParameters", "the ServerType is %q, and cmpd runs Terraform on Linux only",
			additional.ServerType)
	}
	if r.node = strings.TrimSpace(jsonval.Text(given["NodeAddress"])); r.node == "local" {
		r.node = ""
	}
	if info := given["ConfigMgmtProviderInfo"]; info != nil && info != "" {
		fields, _ := seal.Reveal(info).(map[string]any)
		r.nodeCredential = map[string]string{}
		for name, value := range fields {
			r.nodeCredential[name] = jsonval.Text(value)
		}
	}
	if engine, err := drivers.For(r.Engine); r.TemplateVersion == "" || err != nil {
		problems.Add(ConfigurationParameters, "it needs a template_version, and %s for its engine",
			strings.Join(drivers.Engines(), " or "))
	} else {
		var ofSettings fault.Problems
		engine.CheckSettings(&ofSettings, r.Settings)
		for _, problem := range ofSettings {
			problems.Add(ConfigurationParameters, "%s", problem.Message)
		}
	}
	for _, name := range defs.Keys(r.Env) {
		if err := creds.CheckEnvName(name); err != nil && name != driver.TokenVariable {
			problems.Add(ProviderParameters, "%s", err)
		}
	}
	var err error
	if r.destroy, err = isDestroy(given); err != nil {
		problems.Add("Script", "%s", err)
	}
	return r, problems
}

func isDestroy(given map[string]any) (bool, error) {
	action := strings.TrimSpace(jsonval.Text(given["Script"]))
	if action != "apply" && action != "destroy" {
		return false, errors.New("it must be apply or destroy, " +
			"as the cloud scripts TerraformDeploy and DestroyTerraform give; cmpd runs no shell text")
	}
	return action == "destroy", nil
}

func asParameterError(problems fault.Problems) error {
	var errs []error
	for _, problem := range problems {
		errs = append(errs, fmt.Errorf("parameter %s: %s", problem.Location, problem.Message))
	}
	return errors.Join(errs...)
}
