package processors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

const canary = "canary-5f1c-secret"

// resource writes one resource of a state. The address is [data.]TYPE.NAME[@ALIAS].
func resource(address, attributes string, sensitive ...string) string {
	mode := "managed"
	address, isData := strings.CutPrefix(address, "data.")
	if isData {
		mode = "data"
	}
	address, alias, aliased := strings.Cut(address, "@")
	resourceType, name, _ := strings.Cut(address, ".")
	provider, _, _ := strings.Cut(resourceType, "_")
	provider = `provider["example.com/test/` + provider + `"]`
	if aliased {
		provider += "." + alias
	}
	var marks []string
	for _, attribute := range sensitive {
		marks = append(marks, fmt.Sprintf(`[{"type": "get_attr", "value": %q}]`, attribute))
	}
	return fmt.Sprintf(`{"mode": %q, "type": %q, "name": %q, "provider": %q, "instances": [{"attributes": {%s}, "sensitive_attributes": [%s]}]}`,
		mode, resourceType, name, provider, attributes, strings.Join(marks, ","))
}

// mapped holds what the shipped mappings make of a state, by address.
type mapped struct {
	*testing.T
	entries map[string]entry
}

// mapResources maps a state as an order does. The alias "other" is in a second account.
func mapResources(t *testing.T, location string, resources ...string) mapped {
	state := must(terraform.Driver{}.Inspect([]byte(`{"version": 4, "resources": [` + strings.Join(resources, ",") + `]}`)))
	place := cmdb.Place{AccountID: "main", DatacenterClass: cmdb.DatacenterClass, Location: location, Further: map[string]cmdb.Place{
		"aws.other": {AccountID: "second", DatacenterClass: cmdb.DatacenterClass, Location: "ap-south-1"},
	}}
	entries := layOut(terraform.ScriptFormat.Redact(state, &seal.Redactor{}), shippedMappings(t), place).entries()
	if text := jsonval.Text(entries); strings.Contains(strings.ToLower(text), canary) {
		t.Errorf("a secret is in %s", text)
	}
	m := mapped{t, map[string]entry{}}
	for _, byClass := range entries {
		for _, e := range byClass {
			m.entries[e.Address] = e
		}
	}
	return m
}

func describe(chain identification) string {
	text := chain[0][1] + " " + chain[1][1]
	for _, link := range chain[2:] {
		text += " " + strings.TrimPrefix(link[0], "cmdb_ci_") + " " + link[1]
	}
	return text
}

// is checks an entry's account, location, class and id, and attributes given as names and values in turn.
func (m mapped) is(address, want string, attributes ...string) {
	m.Helper()
	e, found := m.entries[address]
	if !found {
		m.Fatalf("%s has no entry", address)
	}
	if got := describe(e.Identification); got != want {
		m.Errorf("%s is %s, want %s", address, got, want)
	}
	for pair := range slices.Chunk(attributes, 2) {
		if got := jsonval.Text(e.Attributes[pair[0]]); got != pair[1] {
			m.Errorf("%s has %s = %s, want %s", address, pair[0], got, pair[1])
		}
	}
}

// refers checks all of an entry's references. Each is the address of the entry that it meets, or else described.
func (m mapped) refers(address string, want ...string) {
	m.Helper()
	addresses := map[string]string{}
	for other, e := range m.entries {
		addresses[describe(e.Identification)] = other
	}
	var got []string
	for _, references := range *m.entries[address].References {
		for _, reference := range references {
			text := describe(reference.Identification)
			if other, meets := addresses[text]; meets {
				text = other
			}
			got = append(got, text)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		m.Errorf("%s refers to %q, want %q", address, got, want)
	}
}

func TestAmazonResourcesBecomeEntries(t *testing.T) {
	const role, function = "arn:aws:iam::1:role/run", "arn:aws:lambda:us-west-2:1:function:f"
	m := mapResources(t, "eu-west-1",
		resource("aws_vpc.v", `"id": "vpc-1", "region": "us-west-2", "cidr_block": "10.0.0.0/16", "tags_all": {"Name": "core"}`),
		resource("aws_subnet.old", `"id": "subnet-1", "arn": "arn:aws:ec2:us-west-2:1:subnet/subnet-1", "vpc_id": "vpc-1"`),
		resource("aws_vpc.twin@other", `"id": "vpc-1"`),
		resource("aws_subnet.twin@other", `"id": "subnet-2", "vpc_id": "vpc-1"`),
		resource("aws_iam_role.r", `"id": "run", "name": "run", "arn": "`+role+`"`),
		resource("aws_lambda_function.f", `"id": "f", "function_name": "f", "arn": "`+function+`", "memory_size": 128, "role": "`+role+`",
			"vpc_config": [{"subnet_ids": ["subnet-1", "subnet-9"]}], "environment": [{"variables": {"KEY": "`+canary+`"}}]`),
		resource("aws_s3_bucket.b", `"id": "logs", "bucket": "logs", "arn": "arn:aws:s3:::logs", "region": "eu-west-1"`),
		resource("aws_autoscaling_group.g", `"id": "g", "arn": "arn:g", "tag": [{"key": "team", "value": "web"}]`),
		resource("aws_db_instance.d", `"id": "db-1", "arn": "arn:db", "password": "`+canary+`", "port": 5432, "tags_all": {"note": "`+canary+`"}`, "password", "port"),
		resource("aws_ec2_transit_gateway.e", `"id": "tgw-1", "region": "us-west-2", "tags_all": {"team": "web"}`),
		resource("other_thing.o", `"id": "o", "region": "north", "tags": {"key": "`+canary+`"}`),
	)
	m.is("aws_vpc.v", "main us-west-2 network vpc-1", "name", "core", "cidr", "10.0.0.0/16", "tags", `{"Name":"core"}`)
	m.is("aws_subnet.old", "main us-west-2 cloud_subnet subnet-1", "name", "aws_subnet.old")
	m.refers("aws_subnet.old", "aws_vpc.v")
	m.is("aws_subnet.twin", "second ap-south-1 cloud_subnet subnet-2")
	m.refers("aws_subnet.twin", "aws_vpc.twin")
	m.is("aws_iam_role.r", "main global cloud_identity "+role)
	m.is("aws_lambda_function.f", "main us-west-2 cloud_function "+function, "memory", "128")
	m.refers("aws_lambda_function.f", "aws_iam_role.r", "aws_subnet.old", "main us-west-2 cloud_subnet subnet-9")
	m.is("aws_s3_bucket.b", "main eu-west-1 cloud_object_storage arn:aws:s3:::logs", "name", "logs")
	m.is("aws_autoscaling_group.g", "main eu-west-1 instance_scale_set arn:g", "tags", `{"team":"web"}`)
	m.is("aws_db_instance.d", "main eu-west-1 cloud_database arn:db", "port", "")
	m.is("aws_ec2_transit_gateway.e", "main us-west-2 cmp_resource tgw-1", "tags", `{"team":"web"}`)
	m.is("other_thing.o", "main eu-west-1 cmp_resource o", "tags", "")
}

func TestAPartRefersToItsWholeByAnyOfItsNames(t *testing.T) {
	const role, table = "arn:aws:iam::1:role/ci/run", "arn:aws:dynamodb:eu-west-1:1:table/jobs"
	m := mapResources(t, "eu-west-1",
		resource("aws_s3_bucket.b", `"id": "logs", "bucket": "logs", "arn": "arn:aws:s3:::logs", "region": "eu-west-1"`),
		resource("aws_s3_bucket_versioning.b", `"id": "logs", "bucket": "logs"`),
		resource("aws_iam_role.r", `"id": "run", "name": "run", "arn": "`+role+`"`),
		resource("aws_iam_role_policy.p", `"id": "run:p", "name": "p", "role": "run"`),
		resource("aws_iam_role_policy.far@other", `"id": "run:p", "name": "p", "role": "run"`),
		resource("aws_dynamodb_table.t", `"id": "jobs", "name": "jobs", "arn": "`+table+`"`),
		resource("aws_appautoscaling_target.t", `"id": "table/jobs", "resource_id": "table/jobs"`),
	)
	m.is("aws_s3_bucket_versioning.b", "main eu-west-1 resource_setting logs")
	m.refers("aws_s3_bucket_versioning.b", "aws_s3_bucket.b")
	m.refers("aws_iam_role_policy.p", "aws_iam_role.r")
	m.refers("aws_iam_role_policy.far", "second global cloud_identity run")
	m.refers("aws_appautoscaling_target.t", "aws_dynamodb_table.t")
	for address, byName := range map[string]bool{"aws_iam_role_policy.p": false, "aws_iam_role_policy.far": true} {
		if got := (*m.entries[address].References)["cmdb_ci_cloud_identity"][0]; !got.IsWhole || got.ByName != byName {
			t.Errorf("%s refers to its role with %+v", address, got)
		}
	}
}

func TestAResourceMentionsWhatItHasReadThroughADataSource(t *testing.T) {
	state := &driver.Snapshot{Resources: []driver.Resource{
		{Address: "data.aws_vpc.core", Attributes: map[string]any{"id": "vpc-0a1b2c3d"}},
		{
			Address: "x.y", Managed: true, DependsOn: []string{"data.aws_vpc.core"},
			Attributes: map[string]any{"id": "x-00000001", "cidr": "10.20.0.0/16"},
		},
	}}
	if got := jsonval.Text(jsonval.Of(Resources(state)[1].Mentions)); got != `{"vpc-0a1b2c3d":"data.aws_vpc.core"}` {
		t.Errorf("it mentions %s", got)
	}
}

func TestAzureResourcesBecomeEntries(t *testing.T) {
	const group = "/subscriptions/s/resourceGroups/Web"
	const network, hub = group + "/providers/Microsoft.Network/virtualNetworks/net", group + "/providers/Microsoft.Network/virtualNetworks/hub"
	const nic, vm = group + "/providers/Microsoft.Network/networkInterfaces/n", group + "/providers/Microsoft.Compute/virtualMachines/vm"
	m := mapResources(t, "eastus",
		resource("azurerm_resource_group.g", `"id": "`+group+`", "name": "Web", "location": "North Europe"`),
		resource("azurerm_subnet.s", `"id": "`+network+`/subnets/a", "name": "a", "address_prefixes": ["10.0.1.0/24"]`),
		resource("azurerm_virtual_network.v", `"id": "`+network+`", "location": "West Europe", "address_space": ["10.0.0.0/16"]`),
		resource("data.azurerm_virtual_network.hub", `"id": "`+hub+`", "location": "uksouth"`),
		resource("azurerm_subnet.spoke", `"id": "`+hub+`/subnets/b"`),
		resource("azurerm_network_interface.n", `"id": "`+nic+`", "location": "westeurope",
			"ip_configuration": [{"subnet_id": "`+strings.ToUpper(network)+`/subnets/a", "public_ip_address_id": ""}]`),
		resource("azurerm_linux_virtual_machine.vm", `"id": "`+vm+`", "location": "westeurope", "size": "Standard_B1s", "tags": {"team": "web"},
			"private_ip_address": "10.0.1.4", "network_interface_ids": ["`+nic+`"], "admin_password": "`+canary+`"`, "admin_password"),
		resource("azurerm_key_vault.k", `"id": "k", "location": "West Europe", "tags": {"team": "web"}`),
		resource("azurerm_api_management_named_value.odd", `"id": "odd", "location": "`+canary+`", "tags": ["a"]`, "location"),
	)
	m.is("azurerm_resource_group.g", "main northeurope resource_group "+group, "name", "Web")
	m.is("azurerm_virtual_network.v", "main westeurope network "+network, "cidr", "10.0.0.0/16")
	m.is("azurerm_subnet.s", "main westeurope cloud_subnet "+network+"/subnets/a", "cidr", "10.0.1.0/24")
	m.refers("azurerm_subnet.s", "azurerm_virtual_network.v")
	m.is("azurerm_subnet.spoke", "main uksouth cloud_subnet "+hub+"/subnets/b")
	m.refers("azurerm_subnet.spoke", "main uksouth network "+hub)
	m.refers("azurerm_network_interface.n", "azurerm_subnet.s")
	m.is("azurerm_linux_virtual_machine.vm", "main westeurope vm_instance "+vm, "ip_address", "10.0.1.4", "tags", `{"team":"web"}`)
	m.refers("azurerm_linux_virtual_machine.vm", "azurerm_network_interface.n")
	m.is("azurerm_key_vault.k", "main westeurope cmp_resource k", "tags", `{"team":"web"}`)
	m.is("azurerm_api_management_named_value.odd", "main eastus cmp_resource odd", "tags", "")
}

func TestGoogleResourcesBecomeEntries(t *testing.T) {
	const api, network, subnet = "https://www.googleapis.com/compute/v1/", "projects/p/global/networks/n", "projects/p/regions/europe-west4/subnetworks/s"
	const disk, image = "projects/p/zones/europe-west4-a/disks/d", "projects/debian-cloud/global/images/debian-13"
	m := mapResources(t, "us-central1",
		resource("google_compute_network.n", `"id": "`+network+`"`),
		resource("google_compute_subnetwork.s", `"id": "`+subnet+`", "region": "europe-west4", "network": "`+api+network+`"`),
		resource("google_compute_firewall.f", `"id": "f", "network": "`+api+`projects/p/global/networks/default"`),
		resource("google_compute_disk.d", `"id": "`+disk+`", "zone": "europe-west4-a", "size": 20`),
		resource("google_service_account.a", `"id": "projects/p/serviceAccounts/run@p.example", "email": "run@p.example"`),
		resource("google_compute_instance.vm", `"id": "vm", "zone": "europe-west4-a", "current_status": "TERMINATED", "tags": ["http"],
			"effective_labels": {"team": "web"}, "network_interface": [{"subnetwork": "`+api+subnet+`", "network_ip": "10.0.0.2"}],
			"attached_disk": [{"source": "`+api+disk+`"}], "boot_disk": [{"initialize_params": [{"image": "`+api+image+`"}]}],
			"service_account": [{"email": "run@p.example"}], "metadata": {"key": "`+canary+`"}`),
		resource("google_storage_bucket.wide", `"id": "wide", "location": "EU"`),
		resource("google_storage_bucket.near", `"id": "near", "location": "EUROPE-WEST4"`),
		resource("google_dns_managed_zone.z", `"id": "projects/p/managedZones/z"`),
		resource("google_dns_record_set.r", `"id": "projects/p/managedZones/z/rrsets/a.example./TXT", "rrdatas": ["`+canary+`"]`, "rrdatas"),
		resource("google_container_cluster.k", `"id": "projects/p/locations/europe-west4-a/clusters/k", "location": "europe-west4-a", "network": "`+network+`", "subnetwork": "s"`),
		resource("google_container_node_pool.k", `"id": "projects/p/locations/europe-west4-a/clusters/k/nodePools/a", "location": "europe-west4-a"`),
		resource("google_sql_database_instance.d", `"id": "db", "region": "europe-west4", "self_link": "https://sqladmin.googleapis.com/sql/v1beta4/projects/q/instances/db"`),
		resource("google_compute_reservation.u", `"id": "u", "zone": "`+api+`projects/p/zones/asia-east1-b"`),
	)
	m.is("google_compute_network.n", "main global network "+network)
	m.is("google_compute_subnetwork.s", "main europe-west4 cloud_subnet "+subnet)
	m.refers("google_compute_subnetwork.s", "google_compute_network.n")
	m.refers("google_compute_firewall.f", "main global network projects/p/global/networks/default")
	m.is("google_compute_instance.vm", "main europe-west4 vm_instance vm", "state", "off", "ip_address", "10.0.0.2", "tags", `{"team":"web"}`)
	m.refers("google_compute_instance.vm", "google_compute_subnetwork.s", "google_compute_disk.d", "google_service_account.a", "main global os_template "+image)
	m.is("google_storage_bucket.wide", "main global cloud_object_storage wide")
	m.is("google_storage_bucket.near", "main europe-west4 cloud_object_storage near")
	m.refers("google_dns_record_set.r", "google_dns_managed_zone.z")
	m.refers("google_container_cluster.k", "google_compute_network.n")
	m.refers("google_container_node_pool.k", "google_container_cluster.k")
	m.is("google_sql_database_instance.d", "main europe-west4 cloud_database projects/q/instances/db")
	m.is("google_compute_reservation.u", "main asia-east1 cmp_resource u")
}

func TestVSphereResourcesBecomeEntries(t *testing.T) {
	m := mapResources(t, "dc1",
		resource("vsphere_distributed_port_group.p", `"id": "dvportgroup-1", "name": "web", "vlan_id": 100`),
		resource("vsphere_nas_datastore.d", `"id": "datastore-1", "capacity": 2048`),
		resource("vsphere_virtual_machine.vm", `"id": "uuid-1", "name": "web1", "num_cpus": 2, "memory": 4096, "power_state": "suspended",
			"datastore_id": "datastore-1", "disk": [{"datastore_id": "datastore-1"}], "network_interface": [{"network_id": "dvportgroup-1"}],
			"resource_pool_id": "resgroup-1", "clone": [{"template_uuid": "uuid-0"}], "annotation": "`+canary+`"`, "annotation"),
	)
	m.is("vsphere_virtual_machine.vm", "main dc1 vm_instance uuid-1", "name", "web1", "cpus", "2", "memory", "4096", "state", "off", "short_description", "")
	m.refers("vsphere_virtual_machine.vm", "vsphere_distributed_port_group.p", "vsphere_nas_datastore.d",
		"main dc1 esx_resource_pool resgroup-1", "main dc1 os_template uuid-0")
}

func TestIBMResourcesBecomeEntries(t *testing.T) {
	m := mapResources(t, "us-south",
		resource("ibm_is_vpc.v", `"id": "v", "tags": ["env:prod", "web", "team:a", "team:b", "key:`+canary+`"]`),
		resource("ibm_is_subnet.s", `"id": "s", "vpc": "v", "zone": "us-south-1", "ipv4_cidr_block": "10.0.0.0/24"`),
		resource("ibm_is_instance.vm", `"id": "vm", "status": "running", "memory": 8, "vcpu": [{"count": 2}], "user_data": "`+canary+`",
			"primary_network_interface": [{"subnet": "s", "primary_ipv4_address": "10.0.0.4"}]`, "user_data"),
		resource("ibm_cos_bucket.b", `"id": "b", "region_location": "eu-de"`),
	)
	m.is("ibm_is_vpc.v", "main us-south network v", "tags", `{"env":"prod","team":"a,b","web":""}`)
	m.refers("ibm_is_subnet.s", "ibm_is_vpc.v")
	m.is("ibm_is_instance.vm", "main us-south vm_instance vm", "state", "on", "cpus", "2", "memory", "8192", "ip_address", "10.0.0.4")
	m.refers("ibm_is_instance.vm", "ibm_is_subnet.s")
	m.is("ibm_cos_bucket.b", "main eu-de cloud_object_storage b")
}

func TestAMistakeInAFilterIsNamed(t *testing.T) {
	for expression, want := range map[string]string{
		"zone | gogle_region": "google_region", "id | up": "whole number", "id | up -1": "whole number",
		"id|up 2": "with spaces", "a or b | tags | up 1": "nothing may follow",
	} {
		if err := checkExpression(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", expression, err, want)
		}
	}
}
