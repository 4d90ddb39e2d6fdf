# The names are ServiceNow's. A class has its parent's attributes too.
- kind: CIClass
  name: cmdb_ci
  attributes:
    arn: string
    deposed: boolean
    install_status: integer
    operational_status: integer
    resource_type: string
    short_description: string
    state: string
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
    cloud_subnet: {type: reference, class: cmdb_ci_cloud_subnet}
    compute_security_group: {type: reference, class: cmdb_ci_compute_security_group}
    cpus: integer
    instance_type: string
    ip_address: string
    memory: integer
    os_template: {type: reference, class: cmdb_ci_os_template}
    public_ip_address: string

- kind: CIClass
  name: cmdb_ci_network
  attributes: {cidr: string}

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

- {kind: CIClass, name: cmdb_ci_nic}
- {kind: CIClass, name: cmdb_ci_storage_volume}
- {kind: CIClass, name: cmdb_ci_cloud_object_storage}
- {kind: CIClass, name: cmdb_ci_cloud_database}
- {kind: CIClass, name: cmdb_ci_cloud_load_balancer}
- {kind: CIClass, name: cmdb_ci_cloud_key_pair}
- {kind: CIClass, name: cmdb_ci_resource_group}
- {kind: CIClass, name: cmdb_ci_os_template}
- {kind: CIClass, name: cmdb_ci_compute_template}
- {kind: CIClass, name: cmdb_ci_cmp_resource, description: A resource whose type has no mapping.}
