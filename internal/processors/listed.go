package processors

import (
	"context"
	"fmt"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

// ListingMapper puts what scans have listed through the same mappings as a stack's resources.
type ListingMapper struct {
	mappings map[string]*Mapping
	schema   cmdb.Schema
}

// ListingMapper reads today's mappings and classes.
func (s *Service) ListingMapper(ctx context.Context, db postgres.DB) (m ListingMapper, err error) {
	if m.mappings, err = s.mappingsByType(ctx, db); err != nil {
		return m, err
	}
	m.schema, err = s.cmdb.Schema(ctx, db)
	return m, err
}

// Map gives the sighting of a redacted resource that was listed in a place.
func (m ListingMapper) Map(resource driver.Resource, place cmdb.Place) (cmdb.Sighting, error) {
	// An address is a CI's name where its mapping finds no other.
	resource.Address, resource.Managed = resource.ID, true
	state := &driver.Snapshot{Resources: []driver.Resource{resource}}
	l := layOut(state, m.mappings, place)
	mapped, err := m.convert(l.all[0].class, l.entry(l.all[0]))
	if err != nil {
		return cmdb.Sighting{}, fmt.Errorf("%s: %w", resource.ID, err)
	}
	return cmdb.Sighting{
		Type: resource.Type, ID: postgres.Text(resource.ID), Entry: mapped,
		Mentions: mentionsOf(resource, nil, nil),
	}, nil
}

// convert gives what the CMDB would read from an entry's JSON. Writing and parsing that would take half of a scan.
func (m ListingMapper) convert(class string, e entry) (cmdb.Entry, error) {
	converted, err := m.schema.NewEntry(class, e.Identification, e.Attributes, e.Address)
	if err != nil {
		return cmdb.Entry{}, fmt.Errorf("%s: %w", class, err)
	}
	converted.IsWhole, converted.ByName = e.IsWhole, e.ByName
	if e.References == nil {
		return converted, nil
	}
	converted.References = []cmdb.Entry{}
	for _, otherClass := range defs.Keys(*e.References) {
		for _, reference := range (*e.References)[otherClass] {
			other, err := m.convert(otherClass, reference)
			if err != nil {
				return cmdb.Entry{}, err
			}
			converted.References = append(converted.References, other)
		}
	}
	return converted, nil
}
