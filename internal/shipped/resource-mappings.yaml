kind: ResourceMapping
name: aws_vpc
class: cmdb_ci_network
location: region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  cidr: cidr_block
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_subnet
class: cmdb_ci_cloud_subnet
location: region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  availability_zone: availability_zone
  cidr: cidr_block
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_security_group
class: cmdb_ci_compute_security_group
location: region
attributes:
  name: tags_all.Name or tags.Name or name
  arn: arn
  short_description: description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_instance
class: cmdb_ci_vm_instance
location: region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  availability_zone: availability_zone
  instance_type: instance_type
  ip_address: private_ip
  public_ip_address: public_ip
  state:
    from: instance_state
    values: {pending: "on", running: "on", stopping: "off", stopped: "off", shutting-down: "off"}
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id}
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
  - {class: cmdb_ci_os_template, object_id: ami}
