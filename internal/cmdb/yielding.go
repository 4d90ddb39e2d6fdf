package cmdb

import (
	"maps"
	"slices"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// Users and cmpd name classes and attributes from one stock, so a name that cmpd begins to ship may be a user's
// already. All that it has shipped since release 0.1 therefore yields to what users define.

// markYielding marks what yields in a shipped class.
func markYielding(class *Class) {
	fixed, isFixed := fixedClasses[class.Name]
	class.yields = !isFixed
	for name, column := range class.Attributes {
		column.yields = !slices.Contains(fixed, name)
		class.Attributes[name] = column
	}
}

// Yields reports whether a class is one that cmpd has shipped since release 0.1, and that no user has defined.
func (s Schema) Yields(class string) bool { return s[class] != nil && s[class].yields }

// ColumnFor gives the column that holds a value of a CI. One that yields counts as undeclared for a value that doesn't
// fit it, unless the class yields too: only then can no user have kept such values there.
func (s Schema) ColumnFor(class, name string, value any) Column {
	column, _ := s.Column(class, name)
	if column.yields && !s.Yields(class) && !column.fits(value) {
		return Column{}
	}
	return column
}

// fits reports whether a value is of the column's type, or spells one that is.
func (c Column) fits(value any) bool {
	switch text := jsonval.Text(value); c.Type {
	case String:
		return jsonval.Depth(value) == 0
	case Reference:
		return text == "" || postgres.IsID(text)
	}
	_, err := c.convert(value)
	return err == nil
}

// withoutMisfits leaves out what a shipped mapping reports for an attribute to which a user has given another type.
func (s Schema) withoutMisfits(class string, attributes Record) Record {
	kept := maps.Clone(attributes)
	maps.DeleteFunc(kept, func(name string, value any) bool {
		column, _ := s.Column(class, name)
		return column.displaces && column.Type != String && !column.fits(value)
	})
	return kept
}

// fixedClasses has the classes of release 0.1, with the attributes that they had then. Nothing is ever added to it.
var fixedClasses = map[string][]string{
	"cmdb_ci": {
		"arn", "crn", "deposed", "install_status", "operational_status", "resource_group_name", "resource_type",
		"short_description", "state", "tag_ids", "tags", "tainted", "terminated_on",
	},
	"cmdb_ci_cloud_service_account": {},
	"cmdb_ci_logical_datacenter":    {},
	"cmdb_ci_aws_datacenter":        {},
	"cmdb_ci_azure_datacenter":      {},
	"cmdb_ci_google_datacenter":     {},
	"cmdb_ci_ibm_datacenter":        {},
	"cmdb_ci_vcenter_datacenter":    {},
	"cmdb_ci_availability_zone":     {},
	"cmdb_ci_vm_instance": {
		"availability_zone", "cloud_identity", "cloud_subnet", "compute_security_group", "cpus",
		"esx_resource_pool", "guest_os", "instance_type", "ip_address", "key_name", "memory", "network", "nic",
		"os_template", "public_ip_address", "storage_volume", "vcenter_datastore",
	},
	"cmdb_ci_network":                {"cidr", "vlan_id"},
	"cmdb_ci_cloud_subnet":           {"availability_zone", "cidr", "network"},
	"cmdb_ci_compute_security_group": {"network"},
	"cmdb_ci_nic": {
		"cloud_public_ipaddress", "cloud_subnet", "compute_security_group", "ip_address", "mac_address",
	},
	"cmdb_ci_storage_volume":       {"availability_zone", "encrypted", "size_gb", "storage_type"},
	"cmdb_ci_cloud_object_storage": {"cloud_storage_account", "endpoint", "fqdn", "storage_type"},
	"cmdb_ci_cloud_database": {
		"availability_zone", "cloud_database", "cloud_subnet", "compute_security_group", "dns_zone", "endpoint",
		"engine", "fqdn", "instance_type", "ip_address", "network", "port", "public_ip_address", "size_gb",
		"version",
	},
	"cmdb_ci_cloud_load_balancer": {
		"cloud_public_ipaddress", "cloud_subnet", "compute_security_group", "fqdn", "ip_address", "lb_pool", "type",
	},
	"cmdb_ci_cloud_key_pair":   {"fingerprint"},
	"cmdb_ci_resource_group":   {},
	"cmdb_ci_os_template":      {},
	"cmdb_ci_compute_template": {},
	"cmdb_ci_cmp_resource":     {},
	"cmdb_ci_instance_scale_set": {
		"availability_zone", "cloud_subnet", "instance_type", "kubernetes_cluster", "lb_pool", "max_size",
		"min_size",
	},
	"cmdb_ci_cloud_public_ipaddress": {"cloud_subnet", "fqdn", "ip_address", "nic", "public_ip_address", "type"},
	"cmdb_ci_nat_gateway": {
		"cloud_public_ipaddress", "cloud_subnet", "ip_address", "public_ip_address",
	},
	"cmdb_ci_route_table":       {"nat_gateway", "network"},
	"cmdb_ci_storage_fileshare": {"encrypted", "fqdn", "size_gb", "storage_type"},
	"cmdb_ci_lb_pool":           {"network", "port", "protocol"},
	"cmdb_ci_kubernetes_cluster": {
		"cloud_identity", "cloud_subnet", "compute_security_group", "endpoint", "fqdn", "network", "version",
	},
	"cmdb_ci_dns_zone":    {"fqdn"},
	"cmdb_ci_dns_name":    {"dns_zone", "fqdn", "records", "ttl", "type"},
	"cmdb_ci_cloud_queue": {"cloud_messaging_service", "cloud_topic", "endpoint"},
	"cmdb_ci_cloud_topic": {},
	"cmdb_ci_cloud_function": {
		"cloud_identity", "cloud_subnet", "compute_security_group", "endpoint", "fqdn", "memory", "runtime",
	},
	"cmdb_ci_cloud_identity":          {"principal"},
	"cmdb_ci_cloud_storage_account":   {"endpoint", "storage_type"},
	"cmdb_ci_cloud_messaging_service": {"endpoint"},
	"cmdb_ci_cloud_router":            {"network"},
	"cmdb_ci_esx_resource_pool":       {"esx_resource_pool"},
	"cmdb_ci_vcenter_datastore":       {"capacity_mb", "endpoint"},
}
