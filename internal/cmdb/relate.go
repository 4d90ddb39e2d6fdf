package cmdb

import (
	"context"
	"slices"

	"cmpd/internal/platform/postgres"
)

// Classes that cmpd's own rules name.
const (
	RootClass        = "cmdb_ci"
	AccountClass     = "cmdb_ci_cloud_service_account"
	DatacenterClass  = "cmdb_ci_logical_datacenter"
	EnvironmentClass = "cmdb_ci_environment"
	// ResourceClass is for a resource type with no mapping.
	ResourceClass = "cmdb_ci_cmp_resource"

	imageClass         = "cmdb_ci_os_template"
	sizeClass          = "cmdb_ci_compute_template"
	zoneClass          = "cmdb_ci_availability_zone"
	networkClass       = "cmdb_ci_network"
	subnetClass        = "cmdb_ci_cloud_subnet"
	securityGroupClass = "cmdb_ci_compute_security_group"
)

// Types of relation, read with the parent first.
const (
	HostedOn        = "Hosted on::Hosts"
	Contains        = "Contains::Contained by"
	ProvisionedFrom = "Provisioned From::Provisioned"
	DependsOn       = "Depends on::Used by"
	Members         = "Members::Member of"
)

// isShared reports whether CIs of a class outlive the stacks that mention them.
func (s Schema) isShared(class string) bool {
	return slices.Contains([]string{AccountClass, DatacenterClass, zoneClass, imageClass, sizeClass}, s.family(class))
}

// relate gives the relation that one CI's need of another stands for.
func (s Schema) relate(from, to *node, givenBy string) edge {
	inNetwork := func(n *node) bool { return s.IsA(n.Class, subnetClass) || s.IsA(n.Class, securityGroupClass) }
	switch {
	case s.IsA(to.Class, imageClass):
		return edge{from, ProvisionedFrom, to, givenBy}
	case from.whole != nil && from.whole.ID == to.ID, inNetwork(from) && s.IsA(to.Class, networkClass):
		return edge{to, Contains, from, givenBy}
	case s.IsA(from.Class, networkClass) && inNetwork(to):
		return edge{from, Contains, to, givenBy}
	}
	return edge{from, DependsOn, to, givenBy}
}

// relateByState adds the relations that the state's own dependencies give. One on a data source is
// on the CI that another stack in the same account has for what it read.
func (g *graph) relateByState(ctx context.Context, db postgres.DB) error {
	g.givers = append(g.givers, g.StackID)
	nodes := map[resourceKey]*node{}
	for _, n := range g.owned() {
		if key := n.resourceKey(); nodes[key] == nil || n.ObjectID == n.resourceID {
			nodes[key] = n
		}
	}
	var types, ids []string
	for _, r := range g.Resources {
		if !r.Managed && r.ID != "" {
			types, ids = append(types, r.Type), append(ids, r.ID)
		}
	}
	read := map[resourceKey][]*CI{}
	if ids != nil {
		cis, err := selectByResource(ctx, db, g.Place.AccountID, ids, types)
		if err != nil {
			return err
		}
		for _, ci := range cis {
			key := resourceKey{resourceType: ci.ResourceType, id: ci.resourceID}
			read[key] = append(read[key], ci)
		}
	}
	for _, r := range g.Resources {
		if found := read[resourceKey{resourceType: r.Type, id: r.ID}]; !r.Managed && len(found) == 1 {
			nodes[r.key()] = &node{CI: found[0]}
		}
	}
	for _, r := range g.Resources {
		for _, needed := range r.Needs {
			from, to := nodes[r.key()], nodes[g.Resources[needed].key()]
			if r.Managed && from != nil && to != nil && from.ID != to.ID {
				g.edges = append(g.edges, g.schema.relate(from, to, g.StackID))
			}
		}
	}
	return nil
}
