# The classes of parts. A stack tells their CIs apart by their resources, since a part often has the id of its whole.
- kind: CIClass
  name: cmdb_ci_resource_part
  description: What exists only within another resource, or within an account.

- kind: CIClass
  name: cmdb_ci_route
  parent: cmdb_ci_resource_part
  attributes:
    destination: string

- kind: CIClass
  name: cmdb_ci_resource_attachment
  parent: cmdb_ci_resource_part
  description: What joins two resources.

- kind: CIClass
  name: cmdb_ci_resource_setting
  parent: cmdb_ci_resource_part
  description: A setting that is a resource of its own, such as a bucket's versioning.

- kind: CIClass
  name: cmdb_ci_network_acl_rule
  parent: cmdb_ci_resource_part
  attributes:
    action: string
    cidr: string

- kind: CIClass
  name: cmdb_ci_security_group_rule
  parent: cmdb_ci_resource_part
  attributes:
    cidr: string
    from_port: integer
    protocol: string
    to_port: integer

- kind: CIClass
  name: cmdb_ci_storage_mapping
  parent: cmdb_ci_resource_part
  attributes:
    device: string

- {kind: CIClass, name: cmdb_ci_scaling_rule, parent: cmdb_ci_resource_part}

- {kind: CIClass, name: cmdb_ci_lb_rule, parent: cmdb_ci_resource_part}

- kind: CIClass
  name: cmdb_ci_lb_pool_member
  parent: cmdb_ci_resource_part
  attributes:
    port: integer

- kind: CIClass
  name: cmdb_ci_resource_alias
  parent: cmdb_ci_resource_part
  description: A further name of a resource.

- kind: CIClass
  name: cmdb_ci_resource_policy
  parent: cmdb_ci_resource_part
  description: Who may use a resource, or what an identity may do.

- {kind: CIClass, name: cmdb_ci_identity_credential, parent: cmdb_ci_resource_part}

- kind: CIClass
  name: cmdb_ci_account_setting
  parent: cmdb_ci_resource_part
  description: A setting of a whole account or region.

- kind: CIClass
  name: cmdb_ci_resource_content
  parent: cmdb_ci_resource_part
  description: What a resource holds, such as a bucket's object.

- kind: CIClass
  name: cmdb_ci_resource_subscription
  parent: cmdb_ci_resource_part
  description: What passes events from one resource to another.
  attributes:
    protocol: string
