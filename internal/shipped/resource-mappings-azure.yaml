# Ids keep their case: pools hand them to the provider, which refuses /resourcegroups/ for /resourceGroups/.
kind: ResourceMapping
name: azurerm_resource_group
class: cmdb_ci_resource_group
location: location | azure_region
attributes:
  name: name
  tags: tags
---
kind: ResourceMapping
name: azurerm_virtual_network
class: cmdb_ci_network
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  cidr: address_space.0
  tags: tags
---
kind: ResourceMapping
name: azurerm_subnet
class: cmdb_ci_cloud_subnet
attributes:
  name: name
  resource_group_name: resource_group_name
  cidr: address_prefixes.0
references:
  - {class: cmdb_ci_network, object_id: id | up 2}
---
kind: ResourceMapping
name: azurerm_network_security_group
class: cmdb_ci_compute_security_group
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  tags: tags
---
kind: ResourceMapping
name: azurerm_network_interface
class: cmdb_ci_nic
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  ip_address: private_ip_address
  mac_address: mac_address
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: ip_configuration.*.subnet_id}
  - {class: cmdb_ci_cloud_public_ipaddress, object_id: ip_configuration.*.public_ip_address_id}
---
kind: ResourceMapping
name: azurerm_public_ip
class: cmdb_ci_cloud_public_ipaddress
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  public_ip_address: ip_address
  fqdn: fqdn
  tags: tags
---
kind: ResourceMapping
name: azurerm_nat_gateway
class: cmdb_ci_nat_gateway
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  tags: tags
---
kind: ResourceMapping
name: azurerm_route_table
class: cmdb_ci_route_table
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  tags: tags
---
kind: ResourceMapping
name: azurerm_linux_virtual_machine
class: cmdb_ci_vm_instance
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  availability_zone: zone
  instance_type: size
  cpus: size | vcpus
  ip_address: private_ip_address
  public_ip_address: public_ip_address
  host_name: computer_name
  tags: tags
references:
  - {class: cmdb_ci_nic, object_id: network_interface_ids}
---
kind: ResourceMapping
name: azurerm_windows_virtual_machine
class: cmdb_ci_vm_instance
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  availability_zone: zone
  instance_type: size
  cpus: size | vcpus
  ip_address: private_ip_address
  public_ip_address: public_ip_address
  host_name: computer_name
  tags: tags
references:
  - {class: cmdb_ci_nic, object_id: network_interface_ids}
---
kind: ResourceMapping
name: azurerm_linux_virtual_machine_scale_set
class: cmdb_ci_instance_scale_set
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  instance_type: sku
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: network_interface.*.ip_configuration.*.subnet_id}
---
kind: ResourceMapping
name: azurerm_ssh_public_key
class: cmdb_ci_cloud_key_pair
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  tags: tags
---
kind: ResourceMapping
name: azurerm_managed_disk
class: cmdb_ci_storage_volume
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  availability_zone: zone
  size_gb: disk_size_gb
  storage_type: storage_account_type
  tags: tags
---
kind: ResourceMapping
name: azurerm_storage_account
class: cmdb_ci_cloud_storage_account
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  storage_type: account_tier
  endpoint: primary_blob_endpoint
  tags: tags
---
kind: ResourceMapping
name: azurerm_storage_container
class: cmdb_ci_cloud_object_storage
attributes:
  name: name
references:
  - {class: cmdb_ci_cloud_storage_account, object_id: storage_account_id}
---
kind: ResourceMapping
name: azurerm_mssql_server
class: cmdb_ci_cloud_database
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  version: version
  fqdn: fully_qualified_domain_name
  tags: tags
---
kind: ResourceMapping
name: azurerm_mssql_database
class: cmdb_ci_cloud_database
attributes:
  name: name
  instance_type: sku_name
  size_gb: max_size_gb
  tags: tags
references:
  - {class: cmdb_ci_cloud_database, object_id: server_id}
---
kind: ResourceMapping
name: azurerm_postgresql_flexible_server
class: cmdb_ci_cloud_database
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  version: version
  instance_type: sku_name
  availability_zone: zone
  fqdn: fqdn
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: delegated_subnet_id}
  - {class: cmdb_ci_dns_zone, object_id: private_dns_zone_id, global: true}
---
kind: ResourceMapping
name: azurerm_mysql_flexible_server
class: cmdb_ci_cloud_database
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  version: version
  instance_type: sku_name
  availability_zone: zone
  fqdn: fqdn
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: delegated_subnet_id}
  - {class: cmdb_ci_dns_zone, object_id: private_dns_zone_id, global: true}
---
kind: ResourceMapping
name: azurerm_cosmosdb_account
class: cmdb_ci_cloud_database
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  engine: kind
  endpoint: endpoint
  tags: tags
---
kind: ResourceMapping
name: azurerm_lb
class: cmdb_ci_cloud_load_balancer
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  type: sku
  ip_address: private_ip_address
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: frontend_ip_configuration.*.subnet_id}
  - {class: cmdb_ci_cloud_public_ipaddress, object_id: frontend_ip_configuration.*.public_ip_address_id}
---
kind: ResourceMapping
name: azurerm_application_gateway
class: cmdb_ci_cloud_load_balancer
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  type: sku.0.name
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: gateway_ip_configuration.*.subnet_id}
  - {class: cmdb_ci_cloud_public_ipaddress, object_id: frontend_ip_configuration.*.public_ip_address_id}
---
kind: ResourceMapping
name: azurerm_kubernetes_cluster
class: cmdb_ci_kubernetes_cluster
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  version: current_kubernetes_version or kubernetes_version
  fqdn: fqdn or private_fqdn
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: default_node_pool.*.vnet_subnet_id}
---
kind: ResourceMapping
name: azurerm_dns_zone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: name
  resource_group_name: resource_group_name
  fqdn: name
  tags: tags
---
kind: ResourceMapping
name: azurerm_private_dns_zone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: name
  resource_group_name: resource_group_name
  fqdn: name
  tags: tags
---
kind: ResourceMapping
name: azurerm_dns_a_record
class: cmdb_ci_dns_name
global: true
attributes:
  name: name
  resource_group_name: resource_group_name
  fqdn: fqdn
  ttl: ttl
  records: records
  tags: tags
references:
  - {class: cmdb_ci_dns_zone, object_id: id | up 2, global: true}
---
kind: ResourceMapping
name: azurerm_servicebus_namespace
class: cmdb_ci_cloud_messaging_service
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  endpoint: endpoint
  tags: tags
---
kind: ResourceMapping
name: azurerm_servicebus_queue
class: cmdb_ci_cloud_queue
attributes:
  name: name
references:
  - {class: cmdb_ci_cloud_messaging_service, object_id: namespace_id}
---
kind: ResourceMapping
name: azurerm_linux_function_app
class: cmdb_ci_cloud_function
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  fqdn: default_hostname
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: virtual_network_subnet_id}
---
kind: ResourceMapping
name: azurerm_user_assigned_identity
class: cmdb_ci_cloud_identity
location: location | azure_region
attributes:
  name: name
  resource_group_name: resource_group_name
  principal: principal_id
  tags: tags
