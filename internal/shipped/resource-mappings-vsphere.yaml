# A vSphere resource holds only the ids of its tags, and not their names.
kind: ResourceMapping
name: vsphere_virtual_machine
class: cmdb_ci_vm_instance
attributes:
  name: name
  short_description: annotation
  cpus: num_cpus
  memory: memory
  guest_os: guest_id
  ip_address: default_ip_address
  state:
    from: power_state
    values: {suspended: "off"}
  tag_ids: tags
references:
  - {class: cmdb_ci_network, object_id: network_interface.*.network_id}
  - {class: cmdb_ci_vcenter_datastore, object_id: datastore_id}
  - {class: cmdb_ci_vcenter_datastore, object_id: disk.*.datastore_id}
  - {class: cmdb_ci_esx_resource_pool, object_id: resource_pool_id}
  - {class: cmdb_ci_os_template, object_id: clone.0.template_uuid}
---
kind: ResourceMapping
name: vsphere_distributed_port_group
class: cmdb_ci_network
attributes:
  name: name
  short_description: description
  vlan_id: vlan_id
---
kind: ResourceMapping
name: vsphere_resource_pool
class: cmdb_ci_esx_resource_pool
attributes:
  name: name
  tag_ids: tags
references:
  - {class: cmdb_ci_esx_resource_pool, object_id: parent_resource_pool_id}
---
kind: ResourceMapping
name: vsphere_nas_datastore
class: cmdb_ci_vcenter_datastore
attributes:
  name: name
  capacity_mb: capacity
  endpoint: url
  tag_ids: tags
---
kind: ResourceMapping
name: vsphere_vmfs_datastore
class: cmdb_ci_vcenter_datastore
attributes:
  name: name
  capacity_mb: capacity
  endpoint: url
  tag_ids: tags
