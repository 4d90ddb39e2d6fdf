kind: ResourceMapping
name: ibm_resource_group
class: cmdb_ci_resource_group
attributes:
  name: name
  tags: tags | tags
---
kind: ResourceMapping
name: ibm_is_vpc
class: cmdb_ci_network
attributes:
  name: name
  crn: crn
  tags: tags | tags
---
kind: ResourceMapping
name: ibm_is_subnet
class: cmdb_ci_cloud_subnet
attributes:
  name: name
  crn: crn
  availability_zone: zone
  cidr: ipv4_cidr_block
  tags: tags | tags
references:
  - {class: cmdb_ci_network, object_id: vpc}
---
kind: ResourceMapping
name: ibm_is_security_group
class: cmdb_ci_compute_security_group
attributes:
  name: name
  crn: crn
  tags: tags | tags
references:
  - {class: cmdb_ci_network, object_id: vpc}
---
kind: ResourceMapping
name: ibm_is_instance
class: cmdb_ci_vm_instance
attributes:
  name: name
  crn: crn
  availability_zone: zone
  instance_type: profile
  cpus: vcpu.0.count or profile | vcpus
  memory: memory | times 1024
  ip_address: primary_network_interface.0.primary_ipv4_address
  state:
    from: status
    values: {pending: "on", starting: "on", restarting: "on", running: "on", stopping: "off", stopped: "off", deleting: "off", failed: "off"}
  tags: tags | tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: primary_network_interface.*.subnet}
  - {class: cmdb_ci_cloud_subnet, object_id: network_interfaces.*.subnet}
  - {class: cmdb_ci_compute_security_group, object_id: primary_network_interface.*.security_groups}
  - {class: cmdb_ci_storage_volume, object_id: volumes}
  - {class: cmdb_ci_os_template, object_id: image}
---
kind: ResourceMapping
name: ibm_is_ssh_key
class: cmdb_ci_cloud_key_pair
attributes:
  name: name
  fingerprint: fingerprint
  tags: tags | tags
---
kind: ResourceMapping
name: ibm_is_volume
class: cmdb_ci_storage_volume
attributes:
  name: name
  crn: crn
  availability_zone: zone
  size_gb: capacity
  storage_type: profile
  tags: tags | tags
---
kind: ResourceMapping
name: ibm_cos_bucket
class: cmdb_ci_cloud_object_storage
location: region_location or single_site_location
global: true
attributes:
  name: bucket_name
  storage_type: storage_class
---
kind: ResourceMapping
name: ibm_is_lb
class: cmdb_ci_cloud_load_balancer
attributes:
  name: name
  fqdn: hostname
  type: type
  tags: tags | tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnets}
---
kind: ResourceMapping
name: ibm_container_vpc_cluster
class: cmdb_ci_kubernetes_cluster
attributes:
  name: name
  crn: crn
  version: kube_version
  endpoint: master_url
  tags: tags | tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
  - {class: cmdb_ci_cloud_subnet, object_id: zones.*.subnet_id}
---
kind: ResourceMapping
name: ibm_dns_zone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: name
  fqdn: name
  short_description: description
---
kind: ResourceMapping
name: ibm_iam_service_id
class: cmdb_ci_cloud_identity
global: true
attributes:
  name: name
  crn: crn
  principal: iam_id
  short_description: description
  tags: tags | tags
