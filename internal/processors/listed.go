package processors

import (
	"context"
	"fmt"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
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
	entries, err := m.schema.ParseEntries([]byte(jsonval.Text(layOut(state, m.mappings, place).entries())))
	if err != nil {
		return cmdb.Sighting{}, fmt.Errorf("%s: %w", resource.ID, err)
	}
	return cmdb.Sighting{
		Type: resource.Type, ID: postgres.Text(resource.ID), Entry: entries[0],
		Mentions: mentionsOf(resource, nil, nil),
	}, nil
}
