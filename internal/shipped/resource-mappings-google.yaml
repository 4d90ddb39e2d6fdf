# The tags of a CI are Google's labels. What Google calls tags are the targets of firewall rules.
kind: ResourceMapping
name: google_compute_network
class: cmdb_ci_network
global: true
attributes:
  name: name
  short_description: description
---
kind: ResourceMapping
name: google_compute_subnetwork
class: cmdb_ci_cloud_subnet
location: region | google_region
attributes:
  name: name
  cidr: ip_cidr_range
references:
  - {class: cmdb_ci_network, object_id: network | google_id, global: true}
---
kind: ResourceMapping
name: google_compute_firewall
class: cmdb_ci_compute_security_group
global: true
attributes:
  name: name
  short_description: description
references:
  - {class: cmdb_ci_network, object_id: network | google_id, global: true}
---
kind: ResourceMapping
name: google_compute_router
class: cmdb_ci_cloud_router
location: region | google_region
attributes:
  name: name
  short_description: description
references:
  - {class: cmdb_ci_network, object_id: network | google_id, global: true}
---
kind: ResourceMapping
name: google_compute_address
class: cmdb_ci_cloud_public_ipaddress
location: region | google_region
attributes:
  name: name
  ip_address: address
  type: address_type
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnetwork | google_id}
---
kind: ResourceMapping
name: google_compute_instance
class: cmdb_ci_vm_instance
location: zone | google_region
attributes:
  name: name
  availability_zone: zone
  instance_type: machine_type
  cpus: machine_type | vcpus
  ip_address: network_interface.0.network_ip
  public_ip_address: network_interface.0.access_config.0.nat_ip
  host_name: name
  fqdn: hostname
  state:
    from: current_status
    values: {PROVISIONING: "on", STAGING: "on", RUNNING: "on", REPAIRING: "off", STOPPING: "off", SUSPENDING: "off", SUSPENDED: "off", TERMINATED: "off"}
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_cloud_subnet, object_id: network_interface.*.subnetwork | google_id}
  - {class: cmdb_ci_storage_volume, object_id: attached_disk.*.source | google_id}
  - {class: cmdb_ci_os_template, object_id: boot_disk.0.initialize_params.0.image | google_id, global: true}
  - {class: cmdb_ci_cloud_identity, object_id: service_account.*.email, global: true}
---
kind: ResourceMapping
name: google_compute_instance_group_manager
class: cmdb_ci_instance_scale_set
location: zone | google_region
attributes:
  name: name
  availability_zone: zone
---
kind: ResourceMapping
name: google_compute_disk
class: cmdb_ci_storage_volume
location: zone | google_region
attributes:
  name: name
  availability_zone: zone
  size_gb: size
  storage_type: type
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_storage_bucket
class: cmdb_ci_cloud_object_storage
location: location | google_region
global: true
attributes:
  name: name
  storage_type: storage_class
  endpoint: url
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_filestore_instance
class: cmdb_ci_storage_fileshare
location: location | google_region
attributes:
  name: name
  storage_type: tier
  size_gb: file_shares.0.capacity_gb
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_sql_database_instance
class: cmdb_ci_cloud_database
# Its id is only its name, which another project may have too.
object_id: self_link | google_id or id
location: region | google_region
attributes:
  name: name
  version: database_version
  instance_type: settings.0.tier
  size_gb: settings.0.disk_size
  ip_address: private_ip_address
  public_ip_address: public_ip_address
  tags: settings.0.user_labels
references:
  - {class: cmdb_ci_network, object_id: settings.0.ip_configuration.0.private_network | google_id, global: true}
---
kind: ResourceMapping
name: google_redis_instance
class: cmdb_ci_cloud_database
location: region | google_region
attributes:
  name: name
  version: redis_version
  ip_address: host
  port: port
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_network, object_id: authorized_network | google_id, global: true}
---
kind: ResourceMapping
name: google_compute_forwarding_rule
class: cmdb_ci_cloud_load_balancer
location: region | google_region
attributes:
  name: name
  ip_address: ip_address
  type: load_balancing_scheme
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnetwork | google_id}
  - {class: cmdb_ci_lb_pool, object_id: backend_service | google_id}
---
kind: ResourceMapping
name: google_compute_global_forwarding_rule
class: cmdb_ci_cloud_load_balancer
global: true
attributes:
  name: name
  ip_address: ip_address
  type: load_balancing_scheme
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_compute_region_backend_service
class: cmdb_ci_lb_pool
location: region | google_region
attributes:
  name: name
  protocol: protocol
---
kind: ResourceMapping
name: google_container_cluster
class: cmdb_ci_kubernetes_cluster
location: location | google_region
attributes:
  name: name
  version: master_version
  endpoint: endpoint
  tags: effective_labels or resource_labels
references:
  - {class: cmdb_ci_network, object_id: network | google_id, global: true}
  - {class: cmdb_ci_cloud_subnet, object_id: subnetwork | google_id}
---
kind: ResourceMapping
name: google_container_node_pool
class: cmdb_ci_instance_scale_set
location: location | google_region
attributes:
  name: name
  instance_type: node_config.0.machine_type
  min_size: autoscaling.0.min_node_count
  max_size: autoscaling.0.max_node_count
references:
  - {class: cmdb_ci_kubernetes_cluster, object_id: id | up 2}
---
kind: ResourceMapping
name: google_dns_managed_zone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: name
  fqdn: dns_name
  short_description: description
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_dns_record_set
class: cmdb_ci_dns_name
global: true
attributes:
  name: name
  fqdn: name
  type: type
  ttl: ttl
  records: rrdatas
references:
  - {class: cmdb_ci_dns_zone, object_id: id | up 3, global: true}
---
kind: ResourceMapping
name: google_pubsub_topic
class: cmdb_ci_cloud_topic
global: true
attributes:
  name: name
  tags: effective_labels or labels
---
kind: ResourceMapping
name: google_pubsub_subscription
class: cmdb_ci_cloud_queue
global: true
attributes:
  name: name
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_cloud_topic, object_id: topic | google_id, global: true}
---
kind: ResourceMapping
name: google_cloudfunctions2_function
class: cmdb_ci_cloud_function
location: location | google_region
attributes:
  name: name
  runtime: build_config.0.runtime
  endpoint: url
  tags: effective_labels or labels
references:
  - {class: cmdb_ci_cloud_identity, object_id: service_config.0.service_account_email, global: true}
---
kind: ResourceMapping
name: google_service_account
class: cmdb_ci_cloud_identity
object_id: email
global: true
attributes:
  name: account_id
  principal: email
  short_description: description
