# These are held to the providers' schemas, and have not been run against Azure or Google Cloud. So none is marked
# complete, and none retires a CI.
# Azure's lists have all locations at once. Left to itself, its provider would register services, which is a write.
kind: ResourceListing
name: azurerm_resource_group
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_virtual_network
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
within: {type: azurerm_resource_group, arguments: {resource_group_name: name}}
location: location
---
kind: ResourceListing
name: azurerm_subnet
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
within: {type: azurerm_virtual_network, arguments: {virtual_network_id: id}}
location: location
---
kind: ResourceListing
name: azurerm_network_security_group
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_network_interface
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_public_ip
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_nat_gateway
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_route_table
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_application_gateway
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_storage_account
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_mssql_server
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_mssql_database
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
within: {type: azurerm_mssql_server, arguments: {mssql_server_id: id}}
location: location
---
kind: ResourceListing
name: azurerm_mysql_flexible_server
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_servicebus_namespace
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
location: location
---
kind: ResourceListing
name: azurerm_private_dns_zone
provider: hashicorp/azurerm
version: ~> 4.74
provider_config: {features: {}, resource_provider_registrations: none}
global: true
---
kind: ResourceListing
name: google_service_account
provider: hashicorp/google
version: ~> 7.33
global: true
