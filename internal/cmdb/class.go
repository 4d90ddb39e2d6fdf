package cmdb

import (
	"maps"
	"slices"
	"strings"

	"cmpd/internal/fault"
)

// Classes that cmpd's own rules name.
const (
	RootClass       = "cmdb_ci"
	AccountClass    = "cmdb_ci_cloud_service_account"
	DatacenterClass = "cmdb_ci_logical_datacenter"
	// ResourceClass is for a Terraform type with no mapping.
	ResourceClass = "cmdb_ci_cmp_resource"

	vmClass            = "cmdb_ci_vm_instance"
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
)

// parents gives each class the one above it.
var parents = map[string]string{
	RootClass:                      "",
	AccountClass:                   RootClass,
	DatacenterClass:                RootClass,
	"cmdb_ci_aws_datacenter":       DatacenterClass,
	"cmdb_ci_azure_datacenter":     DatacenterClass,
	"cmdb_ci_google_datacenter":    DatacenterClass,
	"cmdb_ci_ibm_datacenter":       DatacenterClass,
	"cmdb_ci_vcenter_datacenter":   DatacenterClass,
	zoneClass:                      RootClass,
	vmClass:                        RootClass,
	networkClass:                   RootClass,
	subnetClass:                    RootClass,
	securityGroupClass:             RootClass,
	"cmdb_ci_nic":                  RootClass,
	"cmdb_ci_storage_volume":       RootClass,
	"cmdb_ci_cloud_object_storage": RootClass,
	"cmdb_ci_cloud_database":       RootClass,
	"cmdb_ci_cloud_load_balancer":  RootClass,
	"cmdb_ci_cloud_key_pair":       RootClass,
	"cmdb_ci_resource_group":       RootClass,
	imageClass:                     RootClass,
	sizeClass:                      RootClass,
	ResourceClass:                  RootClass,
}

// ClassNamed gives the full name of a class, which may be written without cmdb_ci_.
func ClassNamed(name string) (string, error) {
	full := name
	if !strings.HasPrefix(name, RootClass) {
		full = RootClass + "_" + name
	}
	if _, ok := parents[full]; !ok {
		return "", fault.New(fault.Invalid, "there is no CI class %q%s", name, fault.Suggest(full, slices.Collect(maps.Keys(parents))))
	}
	return full, nil
}

// IsA reports whether class is ancestor, or below it.
func IsA(class, ancestor string) bool {
	for ; class != ""; class = parents[class] {
		if class == ancestor {
			return true
		}
	}
	return false
}

func withDescendants(ancestor string) []string {
	var classes []string
	for class := range parents {
		if IsA(class, ancestor) {
			classes = append(classes, class)
		}
	}
	return classes
}

// isShared reports whether CIs of a class outlive the stacks that mention them.
func isShared(class string) bool {
	return slices.ContainsFunc([]string{AccountClass, DatacenterClass, zoneClass, imageClass, sizeClass},
		func(shared string) bool { return IsA(class, shared) })
}

// relate gives the relation that a reference from one CI to another stands for.
func relate(from, to *node) edge {
	inNetwork := func(n *node) bool { return IsA(n.Class, subnetClass) || IsA(n.Class, securityGroupClass) }
	switch {
	case IsA(to.Class, imageClass):
		return edge{from, ProvisionedFrom, to, from}
	case inNetwork(from) && IsA(to.Class, networkClass):
		return edge{to, Contains, from, from}
	case IsA(from.Class, networkClass) && inNetwork(to):
		return edge{from, Contains, to, from}
	}
	return edge{from, DependsOn, to, from}
}
