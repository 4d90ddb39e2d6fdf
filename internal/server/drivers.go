package server

import (
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/executor"
)

// Engines are the drivers of a server, and the disk on which their runs are kept.
type Engines struct {
	// The first engine of the first driver is that of an item whose template can't be found.
	Drivers driver.Set
	Disk    executor.Disk
}

// engines gives those that cmpd ships, unless the settings name others.
func (s *Settings) engines(machine *engine.Runner) Engines {
	if s.Engines != nil {
		return *s.Engines
	}
	return Engines{Disk: terraform.Disk{Runner: machine}, Drivers: driver.Set{
		terraform.Driver{Runner: machine},
	}}
}
