# The names are those that ServiceNow's metadata.snc files use.
kind: ResourcePool
name: NetworkPool
class: cmdb_ci_network
---
kind: ResourcePool
name: SubnetPool
class: cmdb_ci_cloud_subnet
filters: {Network: network, AvailabilityZone: availability_zone}
---
kind: ResourcePool
name: SecurityGroupPool
class: cmdb_ci_compute_security_group
filters: {Network: network}
---
kind: ResourcePool
name: ImagePool
class: cmdb_ci_os_template
---
kind: ResourcePool
name: CloudKeyPairPool
class: cmdb_ci_cloud_key_pair
value: name
---
kind: ResourcePool
name: HardwareTypePool
class: cmdb_ci_compute_template
value: name
---
kind: ResourcePool
name: ComputeTemplatePool
class: cmdb_ci_compute_template
value: name
---
kind: ResourcePool
name: AvailabilityZonePool
class: cmdb_ci_availability_zone
value: name
---
kind: ResourcePool
name: ResourceGroupPool
class: cmdb_ci_resource_group
value: name
---
# These three are for CloudFormation's types of parameter.
kind: ResourcePool
name: InstancePool
class: cmdb_ci_vm_instance
---
kind: ResourcePool
name: VolumePool
class: cmdb_ci_storage_volume
---
kind: ResourcePool
name: DNSZonePool
class: cmdb_ci_dns_zone
