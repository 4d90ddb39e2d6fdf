package terraform

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/doctor"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/checkup"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/machine"
	"cmpd/internal/executor/local"
)

type (
	// Machine is the driver's other half: the local executor's program for its engines, with their caches.
	Machine = machine.Machine
	// MachineSettings say where that gets its engines and providers.
	MachineSettings = machine.Settings
	// Demand is what an item, or a group of live stacks, needs of a Machine.
	Demand = checkup.Demand
)

// NewMachine makes the program for a data folder.
func NewMachine(dir *local.DataDir, settings MachineSettings) *Machine {
	return machine.New(dir, settings)
}

// DemandOfItem gives that of an item with these settings. The schema is one that this driver has described.
func DemandOfItem(who string, settings driver.Settings, schema *driver.Schema) Demand {
	demand := Demand{Who: who, Engine: needOf(settings, schema, "")}
	for _, source := range slices.Sorted(maps.Values(schema.Providers)) {
		demand.Providers = append(demand.Providers, lockfile.Provider{Address: source})
	}
	return demand
}

// DemandOfStack gives that of a stack which last ran with this deployment.
func DemandOfStack(who string, last driver.Deployment) (Demand, error) {
	locked, err := lockfile.Parse(last.LockFile)
	if err != nil {
		return Demand{}, fmt.Errorf("reading the lock file of %s: %w", who, err)
	}
	demand := Demand{Who: who, Providers: locked}
	demand.Engine.Name, demand.Engine.Last = last.Engine, last.EngineVersion
	return demand, nil
}

// Examine checks a machine's engines and providers for the doctor. It changes nothing, and downloads nothing.
func Examine(ctx context.Context, m *Machine, demands []Demand) (engines, providers *doctor.Check) {
	return checkup.Engines(ctx, m.Binaries, demands), checkup.Providers(m.Prepared, demands)
}
