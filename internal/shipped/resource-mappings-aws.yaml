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
  - {class: cmdb_ci_cloud_instance_profile, name: iam_instance_profile, global: true}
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
  - {class: cmdb_ci_cloud_subnet_group, name: db_subnet_group_name}
  - {class: cmdb_ci_cloud_parameter_group, name: parameter_group_name}
---
kind: ResourceMapping
name: aws_rds_cluster_instance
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
  fqdn: endpoint
  port: port
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_database, name: cluster_identifier}
  - {class: cmdb_ci_cloud_subnet_group, name: db_subnet_group_name}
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
---
kind: ResourceMapping
name: aws_default_vpc
class: cmdb_ci_network
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  cidr: cidr_block
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_default_security_group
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
name: aws_default_route_table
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
name: aws_egress_only_internet_gateway
class: cmdb_ci_internet_gateway
location: region
attributes:
  name: tags_all.Name or tags.Name
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_network_acl
class: cmdb_ci_network_acl
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_default_network_acl
class: cmdb_ci_network_acl
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: aws_vpn_gateway
class: cmdb_ci_virtual_pvt_gateway
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_customer_gateway
class: cmdb_ci_customer_gateway
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or device_name
  arn: arn
  ip_address: ip_address
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_vpc_dhcp_options
class: cmdb_ci_dhcp_options
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_vpc_endpoint
class: cmdb_ci_cloud_private_endpoint
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or service_name
  arn: arn
  service: service_name
  type: vpc_endpoint_type
  tags: tags_all or tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_ids}
  - {class: cmdb_ci_compute_security_group, object_id: security_group_ids}
---
kind: ResourceMapping
name: aws_db_subnet_group
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_ids}
---
kind: ResourceMapping
name: aws_elasticache_subnet_group
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_ids}
---
kind: ResourceMapping
name: aws_redshift_subnet_group
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_ids}
---
kind: ResourceMapping
name: aws_db_parameter_group
class: cmdb_ci_cloud_parameter_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_db_option_group
class: cmdb_ci_cloud_parameter_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: option_group_description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_spot_instance_request
class: cmdb_ci_vm_instance
object_id: spot_instance_id
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name
  arn: arn
  availability_zone: availability_zone
  instance_type: instance_type
  cpus: instance_type | vcpus
  ip_address: private_ip
  public_ip_address: public_ip
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id}
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
  - {class: cmdb_ci_os_template, object_id: ami}
---
kind: ResourceMapping
name: aws_launch_template
class: cmdb_ci_cloud_launch_template
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  instance_type: instance_type
  tags: tags_all or tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: vpc_security_group_ids}
  - {class: cmdb_ci_cloud_instance_profile, name: iam_instance_profile.*.arn or iam_instance_profile.*.name, global: true}
---
kind: ResourceMapping
name: aws_placement_group
class: cmdb_ci_cloud_placement_group
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  type: strategy
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_elb
class: cmdb_ci_cloud_load_balancer
location: region or arn | arn_region
attributes:
  name: name
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnets}
  - {class: cmdb_ci_compute_security_group, object_id: security_groups}
---
kind: ResourceMapping
name: aws_lb_listener
class: cmdb_ci_lb_service
object_id: arn
location: region or arn | arn_region
attributes:
  arn: arn
  port: port
  protocol: protocol
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_load_balancer, name: load_balancer_arn}
references:
  - {class: cmdb_ci_lb_pool, name: default_action.*.target_group_arn}
  - {class: cmdb_ci_certificate, name: certificate_arn}
---
kind: ResourceMapping
name: aws_lb_trust_store
class: cmdb_ci_cloud_trust_store
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_object_storage, name: ca_certificates_bundle_s3_bucket}
---
kind: ResourceMapping
name: aws_acm_certificate
class: cmdb_ci_certificate
object_id: arn
location: region or arn | arn_region
attributes:
  name: domain_name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_kms_key
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or description
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_kms_external_key
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or description
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_kms_replica_key
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or description
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_kms_replica_external_key
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region or arn | arn_region
attributes:
  name: tags_all.Name or tags.Name or description
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_iam_group
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: name
  arn: arn
---
kind: ResourceMapping
name: aws_iam_policy
class: cmdb_ci_cloud_access_policy
object_id: arn
global: true
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_iam_instance_profile
class: cmdb_ci_cloud_instance_profile
object_id: arn
global: true
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_identity, name: role, global: true}
---
kind: ResourceMapping
name: aws_iam_openid_connect_provider
class: cmdb_ci_cloud_identity_provider
object_id: arn
global: true
attributes:
  name: url
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_rolesanywhere_trust_anchor
class: cmdb_ci_cloud_identity_provider
location: arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_rolesanywhere_profile
class: cmdb_ci_cloud_instance_profile
location: arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_identity, name: role_arns, global: true}
---
kind: ResourceMapping
name: aws_cloudwatch_log_group
class: cmdb_ci_cloud_log_group
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  retention_days: retention_in_days
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_encryption_key, name: kms_key_id}
---
kind: ResourceMapping
name: aws_cloudwatch_metric_alarm
class: cmdb_ci_cloud_alarm
object_id: arn
location: region or arn | arn_region
attributes:
  name: alarm_name
  arn: arn
  short_description: alarm_description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_topic, name: alarm_actions}
---
kind: ResourceMapping
name: aws_cloudwatch_composite_alarm
class: cmdb_ci_cloud_alarm
object_id: arn
location: region or arn | arn_region
attributes:
  name: alarm_name
  arn: arn
  short_description: alarm_description
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_topic, name: alarm_actions}
---
kind: ResourceMapping
name: aws_cloudwatch_metric_stream
class: cmdb_ci_cloud_metric_stream
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_identity, name: role_arn, global: true}
---
kind: ResourceMapping
name: aws_cloudwatch_event_rule
class: cmdb_ci_cloud_event_rule
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  short_description: description
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_ecr_repository
class: cmdb_ci_container_repository
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_ecs_cluster
class: cmdb_ci_cloud_ecs_cluster
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_ecs_capacity_provider
class: cmdb_ci_cloud_ecs_capacity_provider
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_instance_scale_set, name: auto_scaling_group_provider.*.auto_scaling_group_arn}
---
kind: ResourceMapping
name: aws_ecs_service
class: cmdb_ci_cloud_ecs_service
object_id: arn or id
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  desired_count: desired_count
  launch_type: launch_type
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_ecs_cluster, name: cluster}
  - {class: cmdb_ci_cloud_ecs_task_definition, name: task_definition}
  - {class: cmdb_ci_cloud_subnet, object_id: network_configuration.*.subnets}
  - {class: cmdb_ci_compute_security_group, object_id: network_configuration.*.security_groups}
  - {class: cmdb_ci_lb_pool, name: load_balancer.*.target_group_arn}
---
kind: ResourceMapping
name: aws_ecs_express_gateway_service
class: cmdb_ci_cloud_ecs_service
object_id: service_arn
location: region
attributes:
  name: service_name
  arn: service_arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_ecs_cluster, name: cluster}
  - {class: cmdb_ci_cloud_identity, name: execution_role_arn, global: true}
---
kind: ResourceMapping
name: aws_ecs_task_definition
class: cmdb_ci_cloud_ecs_task_definition
object_id: arn
location: region or arn | arn_region
attributes:
  name: family
  arn: arn
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_identity, name: task_role_arn, global: true}
  - {class: cmdb_ci_cloud_identity, name: execution_role_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_node_group
class: cmdb_ci_instance_scale_set
location: region or arn | arn_region
attributes:
  name: node_group_name
  arn: arn
  instance_type: instance_types.0
  min_size: scaling_config.0.min_size
  max_size: scaling_config.0.max_size
  tags: tags_all or tags
references:
  - {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_ids}
  - {class: cmdb_ci_cloud_identity, name: node_role_arn, global: true}
---
kind: ResourceMapping
name: aws_lambda_layer_version
class: cmdb_ci_cloud_function_layer
object_id: arn
location: region or arn | arn_region
attributes:
  name: layer_name
  arn: arn
  short_description: description
---
kind: ResourceMapping
name: aws_codedeploy_app
class: cmdb_ci_cloud_deployment_app
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_s3_directory_bucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region or arn | arn_region
attributes:
  name: bucket
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_s3tables_table_bucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_s3vectors_vector_bucket
class: cmdb_ci_cloud_object_storage
object_id: vector_bucket_arn
location: region
attributes:
  name: vector_bucket_name
  arn: vector_bucket_arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_route53_delegation_set
class: cmdb_ci_dns_delegation_set
global: true
attributes:
  name: reference_name
  arn: arn
---
kind: ResourceMapping
name: aws_route53_resolver_endpoint
class: cmdb_ci_dns_resolver
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  type: direction
  tags: tags_all or tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: ip_address.*.subnet_id}
  - {class: cmdb_ci_compute_security_group, object_id: security_group_ids}
---
kind: ResourceMapping
name: aws_route53_resolver_rule
class: cmdb_ci_dns_resolver_rule
location: region or arn | arn_region
attributes:
  name: name or domain_name
  arn: arn
  type: rule_type
  tags: tags_all or tags
references:
  - {class: cmdb_ci_dns_resolver, name: resolver_endpoint_id}
---
kind: ResourceMapping
name: aws_route53_resolver_firewall_rule_group
class: cmdb_ci_dns_firewall
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
---
kind: ResourceMapping
name: aws_route53_resolver_firewall_domain_list
class: cmdb_ci_dns_domain_list
location: region or arn | arn_region
attributes:
  name: name
  arn: arn
  tags: tags_all or tags
