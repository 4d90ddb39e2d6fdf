# The names are ServiceNow's where it has such a class. A class has its parent's attributes too.
- kind: CIClass
  name: cmdb_ci
  attributes:
    arn: string
    crn: string
    deposed: boolean
    install_status: integer
    operational_status: integer
    part_of: {type: reference, class: cmdb_ci}
    resource_group_name: string
    resource_type: string
    short_description: string
    state: string
    tag_ids: list
    tags: object
    tainted: boolean
    terminated_on: datetime

- {kind: CIClass, name: cmdb_ci_cloud_service_account}
- {kind: CIClass, name: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_aws_datacenter, parent: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_azure_datacenter, parent: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_google_datacenter, parent: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_ibm_datacenter, parent: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_vcenter_datacenter, parent: cmdb_ci_logical_datacenter}
- {kind: CIClass, name: cmdb_ci_availability_zone}

- kind: CIClass
  name: cmdb_ci_vm_instance
  attributes:
    availability_zone: string
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}
    cloud_instance_profile: {type: reference, class: cmdb_ci_cloud_instance_profile}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    cpus: integer
    esx_resource_pool: {type: reference, class: cmdb_ci_esx_resource_pool}
    fqdn: string
    guest_os: string
    host_name: string
    instance_type: string
    ip_address: string
    key_name: string
    memory: integer
    network: {type: reference, class: cmdb_ci_network}
    nic: {type: reference, class: cmdb_ci_nic}
    os_template: {type: reference, class: cmdb_ci_os_template}
    public_ip_address: string
    storage_volume: {type: reference, class: cmdb_ci_storage_volume}
    vcenter_datastore: {type: reference, class: cmdb_ci_vcenter_datastore}

- kind: CIClass
  name: cmdb_ci_server
  description: A server that a person or another tool has recorded. In ServiceNow's routes, its table has the live machines too.
  attributes:
    classification: string
    fqdn: string
    host_name: string
    ip_address: string
    os: string
    os_version: string

- {kind: CIClass, name: cmdb_ci_linux_server, parent: cmdb_ci_server}
- {kind: CIClass, name: cmdb_ci_win_server, parent: cmdb_ci_server}

- kind: CIClass
  name: cmdb_ci_network
  attributes:
    cidr: string
    vlan_id: integer

- kind: CIClass
  name: cmdb_ci_cloud_subnet
  attributes:
    availability_zone: string
    cidr: string
    network: {type: reference, class: cmdb_ci_network}

- kind: CIClass
  name: cmdb_ci_compute_security_group
  attributes:
    network: {type: reference, class: cmdb_ci_network}

- kind: CIClass
  name: cmdb_ci_nic
  attributes:
    cloud_public_ipaddress: {type: reference, class: cmdb_ci_cloud_public_ipaddress}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    ip_address: string
    mac_address: string

- kind: CIClass
  name: cmdb_ci_storage_volume
  attributes:
    availability_zone: string
    encrypted: boolean
    size_gb: number
    storage_type: string

- kind: CIClass
  name: cmdb_ci_cloud_object_storage
  attributes:
    cloud_storage_account: {type: reference, class: cmdb_ci_cloud_storage_account}
    endpoint: string
    fqdn: string
    storage_type: string

- kind: CIClass
  name: cmdb_ci_cloud_database
  attributes:
    availability_zone: string
    cloud_database: {type: reference, class: cmdb_ci_cloud_database}
    cloud_parameter_group: {type: reference, class: cmdb_ci_cloud_parameter_group}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    cloud_subnet_group: {type: reference, class: cmdb_ci_cloud_subnet_group}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    dns_zone: {type: reference, class: cmdb_ci_dns_zone}
    endpoint: string
    engine: string
    fqdn: string
    instance_type: string
    ip_address: string
    multi_az: boolean
    network: {type: reference, class: cmdb_ci_network}
    port: integer
    public_ip_address: string
    size_gb: number
    storage_type: string
    version: string

- kind: CIClass
  name: cmdb_ci_cloud_load_balancer
  attributes:
    cloud_public_ipaddress: {type: reference, class: cmdb_ci_cloud_public_ipaddress}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    fqdn: string
    ip_address: string
    lb_pool: {type: reference, class: cmdb_ci_lb_pool}
    type: string

- kind: CIClass
  name: cmdb_ci_cloud_key_pair
  attributes:
    fingerprint: string

- {kind: CIClass, name: cmdb_ci_resource_group}
- {kind: CIClass, name: cmdb_ci_os_template}
- {kind: CIClass, name: cmdb_ci_compute_template}
- {kind: CIClass, name: cmdb_ci_cmp_resource, description: A resource whose type has no mapping.}

- kind: CIClass
  name: cmdb_ci_environment
  description: The stacks of one blueprint, whose CIs are its members.
  attributes:
    blueprint: string
    group: string
    owner: string

- kind: CIClass
  name: cmdb_ci_instance_scale_set
  attributes:
    availability_zone: string
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    instance_type: string
    kubernetes_cluster: {type: reference, class: cmdb_ci_kubernetes_cluster}
    lb_pool: {type: reference, class: cmdb_ci_lb_pool}
    max_size: integer
    min_size: integer

- kind: CIClass
  name: cmdb_ci_cloud_public_ipaddress
  attributes:
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    fqdn: string
    ip_address: string
    nic: {type: reference, class: cmdb_ci_nic}
    public_ip_address: string
    type: string

- kind: CIClass
  name: cmdb_ci_nat_gateway
  attributes:
    cloud_public_ipaddress: {type: reference, class: cmdb_ci_cloud_public_ipaddress}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    ip_address: string
    public_ip_address: string

- kind: CIClass
  name: cmdb_ci_internet_gateway
  attributes:
    network: {type: reference, class: cmdb_ci_network}

- kind: CIClass
  name: cmdb_ci_route_table
  attributes:
    nat_gateway: {type: reference, class: cmdb_ci_nat_gateway}
    network: {type: reference, class: cmdb_ci_network}

- kind: CIClass
  name: cmdb_ci_storage_fileshare
  attributes:
    encrypted: boolean
    fqdn: string
    size_gb: number
    storage_type: string

- kind: CIClass
  name: cmdb_ci_lb_pool
  attributes:
    network: {type: reference, class: cmdb_ci_network}
    port: integer
    protocol: string

- kind: CIClass
  name: cmdb_ci_kubernetes_cluster
  attributes:
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    endpoint: string
    fqdn: string
    network: {type: reference, class: cmdb_ci_network}
    version: string

- kind: CIClass
  name: cmdb_ci_dns_zone
  attributes:
    fqdn: string

- kind: CIClass
  name: cmdb_ci_dns_name
  attributes:
    dns_zone: {type: reference, class: cmdb_ci_dns_zone}
    fqdn: string
    records: list
    ttl: integer
    type: string

- kind: CIClass
  name: cmdb_ci_cloud_queue
  attributes:
    cloud_messaging_service: {type: reference, class: cmdb_ci_cloud_messaging_service}
    cloud_topic: {type: reference, class: cmdb_ci_cloud_topic}
    endpoint: string

- {kind: CIClass, name: cmdb_ci_cloud_topic}

- kind: CIClass
  name: cmdb_ci_cloud_function
  attributes:
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    endpoint: string
    fqdn: string
    memory: integer
    runtime: string

- kind: CIClass
  name: cmdb_ci_cloud_identity
  attributes:
    principal: string

- kind: CIClass
  name: cmdb_ci_cloud_storage_account
  attributes:
    endpoint: string
    storage_type: string

- kind: CIClass
  name: cmdb_ci_cloud_messaging_service
  attributes:
    endpoint: string

- kind: CIClass
  name: cmdb_ci_cloud_router
  attributes:
    network: {type: reference, class: cmdb_ci_network}

- kind: CIClass
  name: cmdb_ci_esx_resource_pool
  attributes:
    esx_resource_pool: {type: reference, class: cmdb_ci_esx_resource_pool}

- kind: CIClass
  name: cmdb_ci_vcenter_datastore
  attributes:
    capacity_mb: integer
    endpoint: string

- kind: CIClass
  name: cmdb_ci_network_acl
  attributes:
    network: {type: reference, class: cmdb_ci_network}

- {kind: CIClass, name: cmdb_ci_virtual_pvt_gateway}

- kind: CIClass
  name: cmdb_ci_customer_gateway
  attributes:
    ip_address: string

- {kind: CIClass, name: cmdb_ci_dhcp_options}

- kind: CIClass
  name: cmdb_ci_cloud_private_endpoint
  attributes:
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    network: {type: reference, class: cmdb_ci_network}
    service: string
    type: string

- kind: CIClass
  name: cmdb_ci_cloud_subnet_group
  attributes:
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}

- {kind: CIClass, name: cmdb_ci_cloud_parameter_group}

- kind: CIClass
  name: cmdb_ci_cloud_launch_template
  attributes:
    cloud_instance_profile: {type: reference, class: cmdb_ci_cloud_instance_profile}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    instance_type: string

- kind: CIClass
  name: cmdb_ci_cloud_placement_group
  attributes:
    type: string

- kind: CIClass
  name: cmdb_ci_lb_service
  attributes:
    certificate: {type: reference, class: cmdb_ci_certificate}
    cloud_load_balancer: {type: reference, class: cmdb_ci_cloud_load_balancer}
    lb_pool: {type: reference, class: cmdb_ci_lb_pool}
    port: integer
    protocol: string

- kind: CIClass
  name: cmdb_ci_cloud_trust_store
  attributes:
    cloud_object_storage: {type: reference, class: cmdb_ci_cloud_object_storage}

- {kind: CIClass, name: cmdb_ci_certificate}

- {kind: CIClass, name: cmdb_ci_cloud_encryption_key}

- {kind: CIClass, name: cmdb_ci_cloud_access_policy}

- kind: CIClass
  name: cmdb_ci_cloud_instance_profile
  attributes:
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}

- {kind: CIClass, name: cmdb_ci_cloud_identity_provider}

- kind: CIClass
  name: cmdb_ci_cloud_log_group
  attributes:
    cloud_encryption_key: {type: reference, class: cmdb_ci_cloud_encryption_key}
    retention_days: integer

- kind: CIClass
  name: cmdb_ci_cloud_alarm
  attributes:
    cloud_topic: {type: reference, class: cmdb_ci_cloud_topic}

- kind: CIClass
  name: cmdb_ci_cloud_metric_stream
  attributes:
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}

- {kind: CIClass, name: cmdb_ci_cloud_event_rule}

- {kind: CIClass, name: cmdb_ci_container_repository}

- {kind: CIClass, name: cmdb_ci_cloud_ecs_cluster}

- kind: CIClass
  name: cmdb_ci_cloud_ecs_capacity_provider
  attributes:
    instance_scale_set: {type: reference, class: cmdb_ci_instance_scale_set}

- kind: CIClass
  name: cmdb_ci_cloud_ecs_service
  attributes:
    cloud_ecs_cluster: {type: reference, class: cmdb_ci_cloud_ecs_cluster}
    cloud_ecs_task_definition: {type: reference, class: cmdb_ci_cloud_ecs_task_definition}
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    desired_count: integer
    launch_type: string
    lb_pool: {type: reference, class: cmdb_ci_lb_pool}

- kind: CIClass
  name: cmdb_ci_cloud_ecs_task_definition
  attributes:
    cloud_identity: {type: reference, class: cmdb_ci_cloud_identity}

- {kind: CIClass, name: cmdb_ci_cloud_function_layer}

- {kind: CIClass, name: cmdb_ci_cloud_deployment_app}

- {kind: CIClass, name: cmdb_ci_dns_delegation_set}

- kind: CIClass
  name: cmdb_ci_dns_resolver
  attributes:
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    type: string

- kind: CIClass
  name: cmdb_ci_dns_resolver_rule
  attributes:
    dns_resolver: {type: reference, class: cmdb_ci_dns_resolver}
    type: string

- {kind: CIClass, name: cmdb_ci_dns_firewall}

- {kind: CIClass, name: cmdb_ci_dns_domain_list}
