package server

import (
	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor"
)

// Engines are the drivers of a server, and the disk on which their runs are kept.
type Engines struct {
	// The first engine of the first driver is that of an item whose template can't be found.
	Drivers driver.Set
	Disk    executor.Disk
}

// engines gives those that cmpd ships, unless the settings name others.
func (s *Settings) engines(machine *machine) Engines {
	if s.Engines != nil {
		return *s.Engines
	}
	return Engines{Disk: machine.executor, Drivers: driver.Set{
		terraform.New(machine.executor, executor.Limits{CancelGrace: s.CancelGrace}, machine.terraform),
		cloudformation.Driver{},
	}}
}

// TemplateReaders are the drivers that cmpd ships, as far as it takes to read their templates.
func TemplateReaders() driver.Set { return driver.Set{terraform.Driver{}, cloudformation.Driver{}} }
