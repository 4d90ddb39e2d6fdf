package server

import (
	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor"
	"cmpd/internal/executor/agent"
	"cmpd/internal/scans/listing"
)

// Engines are the drivers of a cmpd, and the executor of its own machine.
type Engines struct {
	// Drivers takes where runs can happen.
	// The first engine of the first driver is that of an item whose template can't be found.
	Drivers  func(executor.Places) driver.Set
	Executor agent.Machine
	// ForChecks is the executor that has the program for checks. It is the real one, also beside fake drivers.
	ForChecks executor.Executor
	// Listers, which only tests have, take the place of those that cmpd ships, so that no such test calls a cloud.
	Listers []listing.Lister
	// Programs names the engines that the executor runs.
	Programs []string
	// OnHosts is what SSH hosts are told.
	OnHosts hostSettings
}

// engines gives those that cmpd ships, unless the settings name others.
func (s *Settings) engines(machine *machine) Engines {
	if s.Engines != nil {
		named := *s.Engines
		named.ForChecks = machine.executor
		return named
	}
	drivers := func(places executor.Places) driver.Set {
		return driver.Set{
			terraform.New(places, executor.Limits{CancelGrace: s.CancelGrace}, machine.terraform),
			cloudformation.Driver{},
		}
	}
	return Engines{
		Drivers: drivers, Executor: machine.executor, Programs: machine.terraform.Engines(),
		ForChecks: machine.executor, OnHosts: s.onHosts(machine),
	}
}

// TemplateReaders are the drivers that cmpd ships, as far as it takes to read their templates.
func TemplateReaders() driver.Set { return driver.Set{terraform.Driver{}, cloudformation.Driver{}} }
