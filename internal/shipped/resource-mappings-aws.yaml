# Before version 6 of the provider, few types have a region, so the ARN tells it.
kind: ResourceMapping
name: aws_vpc
class: cmdb_ci_network
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  cidr: cidr_block
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_subnet
class: cmdb_ci_cloud_subnet
location: region or arn | arn_region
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
location: region or arn | arn_region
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
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  availability_zone: availability_zone
  instance_type: instance_type
  cpus: instance_type | vcpus
  ip_address: private_ip
  public_ip_address: public_ip
  fqdn: private_dns
  key_name: key_name
  state:
    from: instance_state
    values: {pending: "on", running: "on", stopping: "off", stopped: "off", shutting-down: "off"}
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id}
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
  - {class: cmdb_ci_os_template, object_id: ami}
---
kind: ResourceMapping
name: aws_autoscaling_group
class: cmdb_ci_instance_scale_set
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  min_size: min_size
  max_size: max_size
  tags: tag | tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: vpc_zone_identifier}
  - {class: cmdb_ci_lb_pool, object_id: target_group_arns}
---
kind: ResourceMapping
name: aws_key_pair
class: cmdb_ci_cloud_key_pair
object_id: key_pair_id or id
location: region or arn | arn_region
attributes:
  name: key_name
  arn: arn
  fingerprint: fingerprint
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_resourcegroups_group
class: cmdb_ci_resource_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_network_interface
class: cmdb_ci_nic
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  ip_address: private_ip
  mac_address: mac_address
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id}
  - {class: cmdb_ci_compute_security_group, object_id: security_groups}
---
kind: ResourceMapping
name: aws_eip
class: cmdb_ci_cloud_public_ipaddress
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or public_ip
  arn: arn
  public_ip_address: public_ip
  tags: tags_all or tags
references:
  - {class: cmdb_ci_nic, object_id: network_interface}
---
kind: ResourceMapping
name: aws_nat_gateway
class: cmdb_ci_nat_gateway
location: region
attributes:
  name: tags_all.Name or tags.Name
  ip_address: private_ip
  public_ip_address: public_ip
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id}
  - {class: cmdb_ci_cloud_public_ipaddress, object_id: allocation_id}
---
kind: ResourceMapping
name: aws_internet_gateway
class: cmdb_ci_internet_gateway
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_route_table
class: cmdb_ci_route_table
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
  - {class: cmdb_ci_nat_gateway, object_id: route.*.nat_gateway_id}
---
kind: ResourceMapping
name: aws_ebs_volume
class: cmdb_ci_storage_volume
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  availability_zone: availability_zone
  size_gb: size
  storage_type: type
  encrypted: encrypted
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_s3_bucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region
attributes:
  name: bucket
  arn: arn
  fqdn: bucket_regional_domain_name
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_efs_file_system
class: cmdb_ci_storage_fileshare
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or name
  arn: arn
  fqdn: dns_name
  encrypted: encrypted
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_db_instance
class: cmdb_ci_cloud_database
object_id: arn
location: region or arn | arn_region
attributes:
  name: identifier
  arn: arn
  engine: engine
  version: engine_version_actual or engine_version
  instance_type: instance_class
  availability_zone: availability_zone
  multi_az: multi_az
  size_gb: allocated_storage
  storage_type: storage_type
  fqdn: address
  port: port
  tags: tags_all or tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
---
kind: ResourceMapping
name: aws_rds_cluster
class: cmdb_ci_cloud_database
object_id: arn
location: region or arn | arn_region
attributes:
  name: cluster_identifier
  arn: arn
  engine: engine
  version: engine_version_actual or engine_version
  fqdn: endpoint
  port: port
  tags: tags_all or tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
---
kind: ResourceMapping
name: aws_dynamodb_table
class: cmdb_ci_cloud_database
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_elasticache_cluster
class: cmdb_ci_cloud_database
object_id: arn
location: region or arn | arn_region
attributes:
  name: cluster_id
  arn: arn
  engine: engine
  version: engine_version_actual or engine_version
  instance_type: node_type
  port: port
  tags: tags_all or tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: security_group_ids}
---
kind: ResourceMapping
name: aws_lb
class: cmdb_ci_cloud_load_balancer
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  fqdn: dns_name
  type: load_balancer_type
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnets}
  - {class: cmdb_ci_compute_security_group, object_id: security_groups}
---
kind: ResourceMapping
name: aws_lb_target_group
class: cmdb_ci_lb_pool
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  port: port
  protocol: protocol
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_eks_cluster
class: cmdb_ci_kubernetes_cluster
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  version: version
  endpoint: endpoint
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: vpc_config.*.subnet_ids}
  - {class: cmdb_ci_compute_security_group, object_id: vpc_config.*.security_group_ids}
  - {class: cmdb_ci_cloud_identity, object_id: role_arn, global: true}
---
kind: ResourceMapping
name: aws_route53_zone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: name
  arn: arn
  fqdn: name
  short_description: comment
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_route53_record
class: cmdb_ci_dns_name
global: true
attributes:
  name: fqdn or name
  fqdn: fqdn
  type: type
  ttl: ttl
  records: records
references:
  - {class: cmdb_ci_dns_zone, object_id: zone_id, global: true}
---
kind: ResourceMapping
name: aws_sqs_queue
class: cmdb_ci_cloud_queue
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  endpoint: url
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_sns_topic
class: cmdb_ci_cloud_topic
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_lambda_function
class: cmdb_ci_cloud_function
object_id: arn
location: region or arn | arn_region
attributes:
  name: function_name
  arn: arn
  runtime: runtime
  memory: memory_size
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: vpc_config.*.subnet_ids}
  - {class: cmdb_ci_compute_security_group, object_id: vpc_config.*.security_group_ids}
  - {class: cmdb_ci_cloud_identity, object_id: role, global: true}
---
kind: ResourceMapping
name: aws_iam_role
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_iam_user
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
