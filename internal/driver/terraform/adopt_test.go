package terraform

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/seal"
)

// The state is taken out of a plan file, whose format the engines don't promise to keep.
func TestTheOldestAndNewestEnginesAdoptAnotherProvidersResources(t *testing.T) {
	tools, err := filepath.Abs("../../../.tools")
	succeed(t, err)
	for dir, engine := range map[string]string{"terraform-1.5": "terraform", "aws": "terraform", "tofu": "tofu"} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			data := &local.DataDir{Path: t.TempDir()}
			machine := NewMachine(data, MachineSettings{
				EngineDirs:   []string{filepath.Join(tools, dir, "bin")},
				ProviderDirs: []string{filepath.Join(tools, "providers/plugins")}, Offline: true,
			})
			worker := local.New(data, slog.New(slog.DiscardHandler), machine)
			d := New(executor.Places{Worker: worker}, executor.Limits{}, machine)
			settings := driver.Settings{Engine: engine}
			if dir == "terraform-1.5" {
				settings.EngineVersion = "~> 1.5.0"
			}
			adopt := func(strays ...driver.Stray) (*driver.Adopted, error) {
				adoption := driver.Adoption{Resources: strays}
				files, err := d.Outline(adoption)
				succeed(t, err)
				outline, err := files.Template(d, engine)
				succeed(t, err)
				return d.Adopt(t.Context(), driver.Request{
					StackID: "stack", OrderID: "order", Settings: settings, Template: outline,
					Redactor: &seal.Redactor{}, Log: func(string) {},
				}, adoption, &recorder{})
			}
			port := driver.Stray{Type: "random_integer", ID: "8080,0,9000", Name: "Web port"}
			adopted, err := adopt(port, driver.Stray{Type: "random_password", ID: "canary-password", Name: "db"})
			succeed(t, err)
			main := adopted.Files["main.tf"]
			if !strings.Contains(main, "\"web_port\" {\n  max = 9000\n  min = 0\n}") || strings.Contains(main, "canary") ||
				!strings.Contains(adopted.Files["providers.tf"], `version = "~> 3.`) {
				t.Errorf("it wrote %v", adopted.Files)
			}
			snapshot, err := d.Inspect(adopted.State)
			succeed(t, err)
			if len(adopted.Plan.Shown.Resources) > 0 || len(snapshot.Held()) != 2 || snapshot.Lineage == "" ||
				len(snapshot.Secrets) == 0 {
				t.Errorf("the plan is %+v, and the state %s", adopted.Plan.Shown, adopted.State)
			}

			_, err = adopt(port, driver.Stray{Type: "random_pet", ID: "rex", Name: "rex"})
			const want = "the random_pet rex could not be imported:\nResource Import Not Implemented."
			if err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("a type with no import gave %v", err)
			}
		})
	}
}
