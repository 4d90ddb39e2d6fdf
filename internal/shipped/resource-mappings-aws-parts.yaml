# The parts of other resources. Where a whole can be of several classes, part_of has cmdb_ci.
kind: ResourceMapping
name: aws_route
class: cmdb_ci_route
location: region
attributes:
  destination: destination_cidr_block or destination_ipv6_cidr_block or destination_prefix_list_id
part_of: {class: cmdb_ci_route_table, name: route_table_id}
references:
  - {class: cmdb_ci_nat_gateway, name: nat_gateway_id}
  - {class: cmdb_ci_internet_gateway, name: gateway_id or egress_only_gateway_id}
---
kind: ResourceMapping
name: aws_route_table_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_route_table, name: route_table_id}
references:
  - {class: cmdb_ci_cloud_subnet, name: subnet_id}
---
kind: ResourceMapping
name: aws_vpn_gateway_route_propagation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_route_table, name: route_table_id}
references:
  - {class: cmdb_ci_virtual_pvt_gateway, name: vpn_gateway_id}
---
kind: ResourceMapping
name: aws_vpn_gateway_attachment
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network, name: vpc_id}
references:
  - {class: cmdb_ci_virtual_pvt_gateway, name: vpn_gateway_id}
---
kind: ResourceMapping
name: aws_internet_gateway_attachment
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network, name: vpc_id}
references:
  - {class: cmdb_ci_internet_gateway, name: internet_gateway_id}
---
kind: ResourceMapping
name: aws_vpc_dhcp_options_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network, name: vpc_id}
references:
  - {class: cmdb_ci_dhcp_options, name: dhcp_options_id}
---
kind: ResourceMapping
name: aws_vpc_ipv4_cidr_block_association
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_network, name: vpc_id}
---
kind: ResourceMapping
name: aws_vpc_block_public_access_exclusion
class: cmdb_ci_resource_setting
location: region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_network, name: vpc_id}
references:
  - {class: cmdb_ci_cloud_subnet, name: subnet_id}
---
kind: ResourceMapping
name: aws_flow_log
class: cmdb_ci_resource_setting
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_network, name: vpc_id}
references:
  - {class: cmdb_ci_cloud_log_group, name: log_destination}
  - {class: cmdb_ci_cloud_identity, name: iam_role_arn, global: true}
---
kind: ResourceMapping
name: aws_network_acl_rule
class: cmdb_ci_network_acl_rule
location: region
attributes:
  cidr: cidr_block or ipv6_cidr_block
  action: rule_action
part_of: {class: cmdb_ci_network_acl, name: network_acl_id}
---
kind: ResourceMapping
name: aws_network_acl_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network_acl, name: network_acl_id}
references:
  - {class: cmdb_ci_cloud_subnet, name: subnet_id}
---
kind: ResourceMapping
name: aws_security_group_rule
class: cmdb_ci_security_group_rule
location: region
attributes:
  short_description: description
  protocol: protocol
  from_port: from_port
  to_port: to_port
  cidr: cidr_blocks.0 or ipv6_cidr_blocks.0
part_of: {class: cmdb_ci_compute_security_group, name: security_group_id}
references:
  - {class: cmdb_ci_compute_security_group, name: source_security_group_id}
---
kind: ResourceMapping
name: aws_vpc_security_group_ingress_rule
class: cmdb_ci_security_group_rule
location: region or arn | arn_region
attributes:
  short_description: description
  protocol: ip_protocol
  from_port: from_port
  to_port: to_port
  cidr: cidr_ipv4 or cidr_ipv6
  tags: tags_all or tags
part_of: {class: cmdb_ci_compute_security_group, name: security_group_id}
references:
  - {class: cmdb_ci_compute_security_group, name: referenced_security_group_id}
---
kind: ResourceMapping
name: aws_vpc_security_group_egress_rule
class: cmdb_ci_security_group_rule
location: region or arn | arn_region
attributes:
  short_description: description
  protocol: ip_protocol
  from_port: from_port
  to_port: to_port
  cidr: cidr_ipv4 or cidr_ipv6
  tags: tags_all or tags
part_of: {class: cmdb_ci_compute_security_group, name: security_group_id}
references:
  - {class: cmdb_ci_compute_security_group, name: referenced_security_group_id}
---
kind: ResourceMapping
name: aws_volume_attachment
class: cmdb_ci_storage_mapping
location: region
attributes:
  device: device_name
part_of: {class: cmdb_ci_vm_instance, name: instance_id}
references:
  - {class: cmdb_ci_storage_volume, name: volume_id}
---
kind: ResourceMapping
name: aws_eip_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_public_ipaddress, name: allocation_id}
references:
  - {class: cmdb_ci_vm_instance, name: instance_id}
---
kind: ResourceMapping
name: aws_ec2_tag
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci, name: resource_id}
---
kind: ResourceMapping
name: aws_autoscaling_policy
class: cmdb_ci_scaling_rule
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci_instance_scale_set, name: autoscaling_group_name}
---
kind: ResourceMapping
name: aws_autoscaling_schedule
class: cmdb_ci_scaling_rule
location: region or arn | arn_region
attributes:
  name: scheduled_action_name
part_of: {class: cmdb_ci_instance_scale_set, name: autoscaling_group_name}
---
kind: ResourceMapping
name: aws_autoscaling_traffic_source_attachment
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_instance_scale_set, name: autoscaling_group_name}
references:
  - {class: cmdb_ci_lb_pool, name: traffic_source.*.identifier}
---
kind: ResourceMapping
name: aws_appautoscaling_target
class: cmdb_ci_scaling_rule
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci, name: resource_id | last}
---
kind: ResourceMapping
name: aws_appautoscaling_policy
class: cmdb_ci_scaling_rule
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci, name: resource_id | last}
---
kind: ResourceMapping
name: aws_appautoscaling_scheduled_action
class: cmdb_ci_scaling_rule
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci, name: resource_id | last}
---
kind: ResourceMapping
name: aws_lb_listener_rule
class: cmdb_ci_lb_rule
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_lb_service, name: listener_arn}
references:
  - {class: cmdb_ci_lb_pool, name: action.*.target_group_arn}
---
kind: ResourceMapping
name: aws_lb_listener_certificate
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_lb_service, name: listener_arn}
references:
  - {class: cmdb_ci_certificate, name: certificate_arn}
---
kind: ResourceMapping
name: aws_lb_target_group_attachment
class: cmdb_ci_lb_pool_member
location: region
attributes:
  port: port
part_of: {class: cmdb_ci_lb_pool, name: target_group_arn}
references:
  - {class: cmdb_ci_vm_instance, name: target_id}
---
kind: ResourceMapping
name: aws_lb_trust_store_revocation
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_trust_store, name: trust_store_arn}
---
kind: ResourceMapping
name: aws_wafv2_web_acl_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_load_balancer, name: resource_arn}
---
kind: ResourceMapping
name: aws_acm_certificate_validation
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_certificate, name: certificate_arn}
---
kind: ResourceMapping
name: aws_kms_alias
class: cmdb_ci_resource_alias
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_encryption_key, name: target_key_arn or target_key_id}
---
kind: ResourceMapping
name: aws_kms_grant
class: cmdb_ci_resource_policy
location: region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_encryption_key, name: key_id}
references:
  - {class: cmdb_ci_cloud_identity, name: grantee_principal, global: true}
---
kind: ResourceMapping
name: aws_secretsmanager_secret_rotation
class: cmdb_ci_resource_setting
location: region
references:
  - {class: cmdb_ci_cloud_function, name: rotation_lambda_arn}
---
kind: ResourceMapping
name: aws_iam_role_policy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_identity, name: role, global: true}
---
kind: ResourceMapping
name: aws_iam_user_policy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_identity, name: user, global: true}
---
kind: ResourceMapping
name: aws_iam_group_policy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_identity, name: group, global: true}
---
kind: ResourceMapping
name: aws_iam_role_policy_attachment
class: cmdb_ci_resource_attachment
global: true
part_of: {class: cmdb_ci_cloud_identity, name: role, global: true}
references:
  - {class: cmdb_ci_cloud_access_policy, name: policy_arn, global: true}
---
kind: ResourceMapping
name: aws_iam_user_policy_attachment
class: cmdb_ci_resource_attachment
global: true
part_of: {class: cmdb_ci_cloud_identity, name: user, global: true}
references:
  - {class: cmdb_ci_cloud_access_policy, name: policy_arn, global: true}
---
kind: ResourceMapping
name: aws_iam_group_policy_attachment
class: cmdb_ci_resource_attachment
global: true
part_of: {class: cmdb_ci_cloud_identity, name: group, global: true}
references:
  - {class: cmdb_ci_cloud_access_policy, name: policy_arn, global: true}
---
kind: ResourceMapping
name: aws_iam_group_membership
class: cmdb_ci_resource_attachment
global: true
part_of: {class: cmdb_ci_cloud_identity, name: group, global: true}
references:
  - {class: cmdb_ci_cloud_identity, name: users, global: true}
---
kind: ResourceMapping
name: aws_iam_access_key
class: cmdb_ci_identity_credential
global: true
part_of: {class: cmdb_ci_cloud_identity, name: user, global: true}
---
kind: ResourceMapping
name: aws_iam_user_login_profile
class: cmdb_ci_identity_credential
global: true
part_of: {class: cmdb_ci_cloud_identity, name: user, global: true}
---
kind: ResourceMapping
name: aws_iam_user_ssh_key
class: cmdb_ci_identity_credential
global: true
part_of: {class: cmdb_ci_cloud_identity, name: username, global: true}
---
kind: ResourceMapping
name: aws_iam_account_alias
class: cmdb_ci_account_setting
global: true
---
kind: ResourceMapping
name: aws_iam_account_password_policy
class: cmdb_ci_account_setting
global: true
---
kind: ResourceMapping
name: aws_s3_account_public_access_block
class: cmdb_ci_account_setting
global: true
---
kind: ResourceMapping
name: aws_vpc_block_public_access_options
class: cmdb_ci_account_setting
location: region
---
kind: ResourceMapping
name: aws_cloudwatch_log_account_policy
class: cmdb_ci_account_setting
location: region
attributes:
  name: policy_name
---
kind: ResourceMapping
name: aws_cloudwatch_query_definition
class: cmdb_ci_account_setting
location: region
attributes:
  name: name
---
kind: ResourceMapping
name: aws_ram_resource_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci, name: resource_arn | last}
---
kind: ResourceMapping
name: aws_cloudwatch_log_stream
class: cmdb_ci_resource_content
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_log_group, name: log_group_name}
---
kind: ResourceMapping
name: aws_cloudwatch_log_metric_filter
class: cmdb_ci_resource_setting
location: region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_log_group, name: log_group_name}
---
kind: ResourceMapping
name: aws_cloudwatch_log_subscription_filter
class: cmdb_ci_resource_subscription
location: region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_log_group, name: log_group_name}
references:
  - {class: cmdb_ci_cloud_function, name: destination_arn}
---
kind: ResourceMapping
name: aws_cloudwatch_log_data_protection_policy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_log_group, name: log_group_name}
---
kind: ResourceMapping
name: aws_cloudwatch_log_anomaly_detector
class: cmdb_ci_resource_setting
object_id: arn
location: region or arn | arn_region
attributes:
  name: detector_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_log_group, name: log_group_arn_list}
---
kind: ResourceMapping
name: aws_cloudwatch_event_target
class: cmdb_ci_resource_subscription
location: region or arn | arn_region
part_of: {class: cmdb_ci_cloud_event_rule, name: rule}
references:
  - {class: cmdb_ci_cloud_queue, name: arn}
  - {class: cmdb_ci_cloud_function, name: arn}
  - {class: cmdb_ci_cloud_topic, name: arn}
---
kind: ResourceMapping
name: aws_s3_bucket_accelerate_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_analytics_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_cors_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_intelligent_tiering_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_inventory
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_lifecycle_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_metric
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_object_lock_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_ownership_controls
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_public_access_block
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_request_payment_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_versioning
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_website_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_metadata_configuration
class: cmdb_ci_resource_setting
object_id: bucket
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_logging
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
references:
  - {class: cmdb_ci_cloud_object_storage, name: target_bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_replication_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
references:
  - {class: cmdb_ci_cloud_object_storage, name: rule.*.destination.*.bucket}
  - {class: cmdb_ci_cloud_identity, name: role, global: true}
---
kind: ResourceMapping
name: aws_s3_bucket_server_side_encryption_configuration
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
references:
  - {class: cmdb_ci_cloud_encryption_key, name: rule.*.apply_server_side_encryption_by_default.*.kms_master_key_id}
---
kind: ResourceMapping
name: aws_s3_bucket_notification
class: cmdb_ci_resource_subscription
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
references:
  - {class: cmdb_ci_cloud_function, name: lambda_function.*.lambda_function_arn}
  - {class: cmdb_ci_cloud_queue, name: queue.*.queue_arn}
  - {class: cmdb_ci_cloud_topic, name: topic.*.topic_arn}
---
kind: ResourceMapping
name: aws_s3_bucket_acl
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_bucket_policy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3_object
class: cmdb_ci_resource_content
location: region or arn | arn_region
attributes:
  name: key
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_object_storage, name: bucket}
---
kind: ResourceMapping
name: aws_s3tables_table
class: cmdb_ci_resource_content
object_id: arn
location: region or arn | arn_region
attributes:
  name: name
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_object_storage, name: table_bucket_arn}
---
kind: ResourceMapping
name: aws_s3tables_table_bucket_policy
class: cmdb_ci_resource_policy
object_id: table_bucket_arn
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: table_bucket_arn}
---
kind: ResourceMapping
name: aws_s3tables_table_policy
class: cmdb_ci_resource_policy
object_id: name
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: table_bucket_arn}
---
kind: ResourceMapping
name: aws_s3vectors_index
class: cmdb_ci_resource_content
object_id: index_arn
location: region
attributes:
  name: index_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_object_storage, name: vector_bucket_name}
---
kind: ResourceMapping
name: aws_s3vectors_vector_bucket_policy
class: cmdb_ci_resource_policy
object_id: vector_bucket_arn
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: vector_bucket_arn}
---
kind: ResourceMapping
name: aws_sqs_queue_policy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_queue, name: queue_url}
---
kind: ResourceMapping
name: aws_sqs_queue_redrive_policy
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_queue, name: queue_url}
---
kind: ResourceMapping
name: aws_sqs_queue_redrive_allow_policy
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_queue, name: queue_url}
---
kind: ResourceMapping
name: aws_sns_topic_policy
class: cmdb_ci_resource_policy
location: region or arn | arn_region
part_of: {class: cmdb_ci_cloud_topic, name: arn}
---
kind: ResourceMapping
name: aws_sns_topic_data_protection_policy
class: cmdb_ci_resource_policy
location: region or arn | arn_region
part_of: {class: cmdb_ci_cloud_topic, name: arn}
---
kind: ResourceMapping
name: aws_sns_topic_subscription
class: cmdb_ci_resource_subscription
location: region or arn | arn_region
attributes:
  protocol: protocol
part_of: {class: cmdb_ci_cloud_topic, name: topic_arn}
references:
  - {class: cmdb_ci_cloud_queue, name: endpoint}
  - {class: cmdb_ci_cloud_function, name: endpoint}
---
kind: ResourceMapping
name: aws_dynamodb_resource_policy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_database, name: resource_arn}
---
kind: ResourceMapping
name: aws_db_instance_role_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_database, name: db_instance_identifier}
references:
  - {class: cmdb_ci_cloud_identity, name: role_arn, global: true}
---
kind: ResourceMapping
name: aws_db_instance_automated_backups_replication
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_database, name: source_db_instance_arn}
references:
  - {class: cmdb_ci_cloud_encryption_key, name: kms_key_id}
---
kind: ResourceMapping
name: aws_lambda_permission
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_lambda_alias
class: cmdb_ci_resource_alias
location: region or arn | arn_region
attributes:
  name: name
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_lambda_event_source_mapping
class: cmdb_ci_resource_subscription
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_function, name: function_name}
references:
  - {class: cmdb_ci_cloud_queue, name: event_source_arn}
---
kind: ResourceMapping
name: aws_lambda_function_event_invoke_config
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_lambda_function_url
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_lambda_provisioned_concurrency_config
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_lambda_function_recursion_config
class: cmdb_ci_resource_setting
object_id: function_name
location: region
part_of: {class: cmdb_ci_cloud_function, name: function_name}
---
kind: ResourceMapping
name: aws_codedeploy_deployment_group
class: cmdb_ci_resource_setting
location: region or arn | arn_region
attributes:
  name: deployment_group_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_deployment_app, name: app_name}
references:
  - {class: cmdb_ci_cloud_identity, name: service_role_arn, global: true}
---
kind: ResourceMapping
name: aws_ecr_lifecycle_policy
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_container_repository, name: repository}
---
kind: ResourceMapping
name: aws_ecs_cluster_capacity_providers
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_ecs_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_ecs_capacity_provider, name: capacity_providers}
---
kind: ResourceMapping
name: aws_ecs_task_set
class: cmdb_ci_resource_content
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_cloud_ecs_service, name: service}
references:
  - {class: cmdb_ci_cloud_ecs_task_definition, name: task_definition}
---
kind: ResourceMapping
name: aws_eks_access_entry
class: cmdb_ci_resource_policy
location: region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_identity, name: principal_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_access_policy_association
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_identity, name: principal_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_addon
class: cmdb_ci_resource_content
location: region or arn | arn_region
attributes:
  name: addon_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_identity, name: service_account_role_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_capability
class: cmdb_ci_resource_content
object_id: arn
location: region or arn | arn_region
attributes:
  name: capability_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_identity, name: role_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_fargate_profile
class: cmdb_ci_resource_setting
location: region or arn | arn_region
attributes:
  name: fargate_profile_name
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_subnet, name: subnet_ids}
  - {class: cmdb_ci_cloud_identity, name: pod_execution_role_arn, global: true}
---
kind: ResourceMapping
name: aws_eks_identity_provider_config
class: cmdb_ci_resource_setting
location: region or arn | arn_region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
---
kind: ResourceMapping
name: aws_eks_pod_identity_association
class: cmdb_ci_resource_attachment
location: region
attributes:
  tags: tags_all or tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: cluster_name}
references:
  - {class: cmdb_ci_cloud_identity, name: role_arn, global: true}
---
kind: ResourceMapping
name: aws_route53_hosted_zone_dnssec
class: cmdb_ci_resource_setting
global: true
part_of: {class: cmdb_ci_dns_zone, name: hosted_zone_id, global: true}
---
kind: ResourceMapping
name: aws_route53_key_signing_key
class: cmdb_ci_resource_setting
global: true
attributes:
  name: name
part_of: {class: cmdb_ci_dns_zone, name: hosted_zone_id, global: true}
---
kind: ResourceMapping
name: aws_route53_vpc_association_authorization
class: cmdb_ci_resource_policy
global: true
part_of: {class: cmdb_ci_dns_zone, name: zone_id, global: true}
---
kind: ResourceMapping
name: aws_route53_resolver_rule_association
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_dns_resolver_rule, name: resolver_rule_id}
references:
  - {class: cmdb_ci_network, name: vpc_id}
---
kind: ResourceMapping
name: aws_route53_resolver_firewall_rule
class: cmdb_ci_resource_setting
location: region
attributes:
  name: name
part_of: {class: cmdb_ci_dns_firewall, name: firewall_rule_group_id}
references:
  - {class: cmdb_ci_dns_domain_list, name: firewall_domain_list_id}
