# The parts of other resources. Where a whole can be of several classes, part_of has cmdb_ci.
kind: ResourceMapping
name: AWS::EC2::Route
class: cmdb_ci_route
location: region
attributes:
  destination: DestinationCidrBlock or DestinationIpv6CidrBlock or DestinationPrefixListId
part_of: {class: cmdb_ci_route_table, name: RouteTableId}
references:
  - {class: cmdb_ci_nat_gateway, name: NatGatewayId}
  - {class: cmdb_ci_internet_gateway, name: GatewayId or EgressOnlyInternetGatewayId}
---
kind: ResourceMapping
name: AWS::EC2::SubnetRouteTableAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_route_table, name: RouteTableId}
references:
  - {class: cmdb_ci_cloud_subnet, name: SubnetId}
---
kind: ResourceMapping
name: AWS::EC2::GatewayRouteTableAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_route_table, name: RouteTableId}
references:
  - {class: cmdb_ci_internet_gateway, name: GatewayId}
---
kind: ResourceMapping
name: AWS::EC2::VPNGatewayRoutePropagation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_route_table, name: RouteTableIds}
references:
  - {class: cmdb_ci_virtual_pvt_gateway, name: VpnGatewayId}
---
kind: ResourceMapping
name: AWS::EC2::VPCGatewayAttachment
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network, name: VpcId}
references:
  - {class: cmdb_ci_internet_gateway, name: InternetGatewayId}
  - {class: cmdb_ci_virtual_pvt_gateway, name: VpnGatewayId}
---
kind: ResourceMapping
name: AWS::EC2::VPCDHCPOptionsAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network, name: VpcId}
references:
  - {class: cmdb_ci_dhcp_options, name: DhcpOptionsId}
---
kind: ResourceMapping
name: AWS::EC2::VPCCidrBlock
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_network, name: VpcId}
---
kind: ResourceMapping
name: AWS::EC2::VPCBlockPublicAccessExclusion
class: cmdb_ci_resource_setting
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_network, name: VpcId}
references:
  - {class: cmdb_ci_cloud_subnet, name: SubnetId}
---
kind: ResourceMapping
name: AWS::EC2::FlowLog
class: cmdb_ci_resource_setting
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_network, name: ResourceId}
references:
  - {class: cmdb_ci_cloud_log_group, name: LogGroupName or LogDestination}
  - {class: cmdb_ci_cloud_identity, name: DeliverLogsPermissionArn, global: true}
---
kind: ResourceMapping
name: AWS::EC2::NetworkAclEntry
class: cmdb_ci_network_acl_rule
location: region
attributes:
  cidr: CidrBlock or Ipv6CidrBlock
  action: RuleAction
part_of: {class: cmdb_ci_network_acl, name: NetworkAclId}
---
kind: ResourceMapping
name: AWS::EC2::SubnetNetworkAclAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_network_acl, name: NetworkAclId}
references:
  - {class: cmdb_ci_cloud_subnet, name: SubnetId}
---
kind: ResourceMapping
name: AWS::EC2::SecurityGroupIngress
class: cmdb_ci_security_group_rule
location: region
attributes:
  short_description: Description
  protocol: IpProtocol
  from_port: FromPort
  to_port: ToPort
  cidr: CidrIp or CidrIpv6
  tags: tags
part_of: {class: cmdb_ci_compute_security_group, name: GroupId or GroupName}
references:
  - {class: cmdb_ci_compute_security_group, name: SourceSecurityGroupId}
---
kind: ResourceMapping
name: AWS::EC2::SecurityGroupEgress
class: cmdb_ci_security_group_rule
location: region
attributes:
  short_description: Description
  protocol: IpProtocol
  from_port: FromPort
  to_port: ToPort
  cidr: CidrIp or CidrIpv6
  tags: tags
part_of: {class: cmdb_ci_compute_security_group, name: GroupId}
references:
  - {class: cmdb_ci_compute_security_group, name: DestinationSecurityGroupId}
---
kind: ResourceMapping
name: AWS::EC2::VolumeAttachment
class: cmdb_ci_storage_mapping
location: region
attributes:
  device: Device
part_of: {class: cmdb_ci_vm_instance, name: InstanceId}
references:
  - {class: cmdb_ci_storage_volume, name: VolumeId}
---
kind: ResourceMapping
name: AWS::EC2::EIPAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_public_ipaddress, name: AllocationId or EIP}
references:
  - {class: cmdb_ci_vm_instance, name: InstanceId}
---
kind: ResourceMapping
name: AWS::AutoScaling::ScalingPolicy
class: cmdb_ci_scaling_rule
location: region
part_of: {class: cmdb_ci_instance_scale_set, name: AutoScalingGroupName}
---
kind: ResourceMapping
name: AWS::AutoScaling::ScheduledAction
class: cmdb_ci_scaling_rule
location: region
part_of: {class: cmdb_ci_instance_scale_set, name: AutoScalingGroupName}
---
kind: ResourceMapping
name: AWS::ApplicationAutoScaling::ScalableTarget
class: cmdb_ci_scaling_rule
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci, name: ResourceId | last}
---
kind: ResourceMapping
name: AWS::ApplicationAutoScaling::ScalingPolicy
class: cmdb_ci_scaling_rule
location: region
attributes:
  name: PolicyName
part_of: {class: cmdb_ci, name: ResourceId | last}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::ListenerRule
class: cmdb_ci_lb_rule
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_lb_service, name: ListenerArn}
references:
  - {class: cmdb_ci_lb_pool, name: Actions.*.TargetGroupArn}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::ListenerCertificate
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_lb_service, name: ListenerArn}
references:
  - {class: cmdb_ci_certificate, name: Certificates.*.CertificateArn}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::TrustStoreRevocation
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_trust_store, name: TrustStoreArn}
---
kind: ResourceMapping
name: AWS::WAFv2::WebACLAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_load_balancer, name: ResourceArn}
---
kind: ResourceMapping
name: AWS::KMS::Alias
class: cmdb_ci_resource_alias
location: region
attributes:
  name: AliasName
part_of: {class: cmdb_ci_cloud_encryption_key, name: TargetKeyId}
---
kind: ResourceMapping
name: AWS::SecretsManager::RotationSchedule
class: cmdb_ci_resource_setting
location: region
references:
  - {class: cmdb_ci_cloud_function, name: RotationLambdaARN}
---
kind: ResourceMapping
name: AWS::IAM::RolePolicy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: PolicyName
part_of: {class: cmdb_ci_cloud_identity, name: RoleName, global: true}
---
kind: ResourceMapping
name: AWS::IAM::UserPolicy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: PolicyName
part_of: {class: cmdb_ci_cloud_identity, name: UserName, global: true}
---
kind: ResourceMapping
name: AWS::IAM::GroupPolicy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: PolicyName
part_of: {class: cmdb_ci_cloud_identity, name: GroupName, global: true}
---
kind: ResourceMapping
name: AWS::IAM::Policy
class: cmdb_ci_resource_policy
global: true
attributes:
  name: PolicyName
part_of: {class: cmdb_ci_cloud_identity, name: Roles or Users or Groups, global: true}
---
kind: ResourceMapping
name: AWS::IAM::UserToGroupAddition
class: cmdb_ci_resource_attachment
global: true
part_of: {class: cmdb_ci_cloud_identity, name: GroupName, global: true}
references:
  - {class: cmdb_ci_cloud_identity, name: Users, global: true}
---
kind: ResourceMapping
name: AWS::IAM::AccessKey
class: cmdb_ci_identity_credential
global: true
part_of: {class: cmdb_ci_cloud_identity, name: UserName, global: true}
---
kind: ResourceMapping
name: AWS::EC2::VPCBlockPublicAccessOptions
class: cmdb_ci_account_setting
location: region
---
kind: ResourceMapping
name: AWS::Logs::AccountPolicy
class: cmdb_ci_account_setting
location: region
attributes:
  name: PolicyName
---
kind: ResourceMapping
name: AWS::Logs::QueryDefinition
class: cmdb_ci_account_setting
location: region
attributes:
  name: Name
---
kind: ResourceMapping
name: AWS::Logs::LogStream
class: cmdb_ci_resource_content
location: region
attributes:
  name: id
part_of: {class: cmdb_ci_cloud_log_group, name: LogGroupName}
---
kind: ResourceMapping
name: AWS::Logs::MetricFilter
class: cmdb_ci_resource_setting
location: region
attributes:
  name: FilterName
part_of: {class: cmdb_ci_cloud_log_group, name: LogGroupName}
---
kind: ResourceMapping
name: AWS::Logs::SubscriptionFilter
class: cmdb_ci_resource_subscription
location: region
attributes:
  name: FilterName
part_of: {class: cmdb_ci_cloud_log_group, name: LogGroupName}
references:
  - {class: cmdb_ci_cloud_function, name: DestinationArn}
---
kind: ResourceMapping
name: AWS::Logs::LogAnomalyDetector
class: cmdb_ci_resource_setting
location: region
attributes:
  name: DetectorName
  tags: tags
part_of: {class: cmdb_ci_cloud_log_group, name: LogGroupArnList}
---
kind: ResourceMapping
name: AWS::S3::BucketPolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: Bucket}
---
kind: ResourceMapping
name: AWS::S3Tables::Table
class: cmdb_ci_resource_content
location: region
attributes:
  name: TableName
  tags: tags
part_of: {class: cmdb_ci_cloud_object_storage, name: TableBucketARN}
---
kind: ResourceMapping
name: AWS::S3Tables::TableBucketPolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: TableBucketARN}
---
kind: ResourceMapping
name: AWS::S3Tables::TablePolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: TableARN | up 2}
---
kind: ResourceMapping
name: AWS::S3Vectors::Index
class: cmdb_ci_resource_content
location: region
attributes:
  name: IndexName
  tags: tags
part_of: {class: cmdb_ci_cloud_object_storage, name: VectorBucketArn or VectorBucketName}
---
kind: ResourceMapping
name: AWS::S3Vectors::VectorBucketPolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_object_storage, name: VectorBucketArn or VectorBucketName}
---
kind: ResourceMapping
name: AWS::SQS::QueuePolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_queue, name: Queues}
---
kind: ResourceMapping
name: AWS::SQS::QueueInlinePolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_queue, name: Queue}
---
kind: ResourceMapping
name: AWS::SNS::TopicPolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_topic, name: Topics}
---
kind: ResourceMapping
name: AWS::SNS::TopicInlinePolicy
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_topic, name: TopicArn}
---
kind: ResourceMapping
name: AWS::SNS::Subscription
class: cmdb_ci_resource_subscription
location: region
attributes:
  protocol: Protocol
part_of: {class: cmdb_ci_cloud_topic, name: TopicArn}
references:
  - {class: cmdb_ci_cloud_queue, name: Endpoint}
  - {class: cmdb_ci_cloud_function, name: Endpoint}
---
kind: ResourceMapping
name: AWS::Lambda::Permission
class: cmdb_ci_resource_policy
location: region
part_of: {class: cmdb_ci_cloud_function, name: FunctionName}
---
kind: ResourceMapping
name: AWS::Lambda::Alias
class: cmdb_ci_resource_alias
location: region
attributes:
  name: Name
part_of: {class: cmdb_ci_cloud_function, name: FunctionName}
---
kind: ResourceMapping
name: AWS::Lambda::EventSourceMapping
class: cmdb_ci_resource_subscription
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_cloud_function, name: FunctionName}
references:
  - {class: cmdb_ci_cloud_queue, name: EventSourceArn}
---
kind: ResourceMapping
name: AWS::Lambda::EventInvokeConfig
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_function, name: FunctionName}
---
kind: ResourceMapping
name: AWS::Lambda::Url
class: cmdb_ci_resource_setting
location: region
part_of: {class: cmdb_ci_cloud_function, name: TargetFunctionArn}
---
kind: ResourceMapping
name: AWS::CodeDeploy::DeploymentGroup
class: cmdb_ci_resource_setting
location: region
attributes:
  name: id
  tags: tags
part_of: {class: cmdb_ci_cloud_deployment_app, name: ApplicationName}
references:
  - {class: cmdb_ci_cloud_identity, name: ServiceRoleArn, global: true}
---
kind: ResourceMapping
name: AWS::ECS::ClusterCapacityProviderAssociations
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_cloud_ecs_cluster, name: Cluster}
references:
  - {class: cmdb_ci_cloud_ecs_capacity_provider, name: CapacityProviders}
---
kind: ResourceMapping
name: AWS::ECS::TaskSet
class: cmdb_ci_resource_content
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_cloud_ecs_service, name: Service}
references:
  - {class: cmdb_ci_cloud_ecs_task_definition, name: TaskDefinition}
---
kind: ResourceMapping
name: AWS::EKS::AccessEntry
class: cmdb_ci_resource_policy
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
references:
  - {class: cmdb_ci_cloud_identity, name: PrincipalArn, global: true}
---
kind: ResourceMapping
name: AWS::EKS::Addon
class: cmdb_ci_resource_content
location: region
attributes:
  name: AddonName
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
references:
  - {class: cmdb_ci_cloud_identity, name: ServiceAccountRoleArn, global: true}
---
kind: ResourceMapping
name: AWS::EKS::Capability
class: cmdb_ci_resource_content
location: region
attributes:
  name: CapabilityName
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
references:
  - {class: cmdb_ci_cloud_identity, name: RoleArn, global: true}
---
kind: ResourceMapping
name: AWS::EKS::FargateProfile
class: cmdb_ci_resource_setting
location: region
attributes:
  name: FargateProfileName
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
references:
  - {class: cmdb_ci_cloud_subnet, name: Subnets}
  - {class: cmdb_ci_cloud_identity, name: PodExecutionRoleArn, global: true}
---
kind: ResourceMapping
name: AWS::EKS::IdentityProviderConfig
class: cmdb_ci_resource_setting
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
---
kind: ResourceMapping
name: AWS::EKS::PodIdentityAssociation
class: cmdb_ci_resource_attachment
location: region
attributes:
  tags: tags
part_of: {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
references:
  - {class: cmdb_ci_cloud_identity, name: RoleArn, global: true}
---
kind: ResourceMapping
name: AWS::Route53::DNSSEC
class: cmdb_ci_resource_setting
global: true
part_of: {class: cmdb_ci_dns_zone, name: HostedZoneId, global: true}
---
kind: ResourceMapping
name: AWS::Route53::KeySigningKey
class: cmdb_ci_resource_setting
global: true
attributes:
  name: Name
part_of: {class: cmdb_ci_dns_zone, name: HostedZoneId, global: true}
---
kind: ResourceMapping
name: AWS::Route53Resolver::ResolverRuleAssociation
class: cmdb_ci_resource_attachment
location: region
part_of: {class: cmdb_ci_dns_resolver_rule, name: ResolverRuleId}
references:
  - {class: cmdb_ci_network, name: VPCId}
