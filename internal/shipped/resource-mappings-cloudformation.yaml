# Each has the class and the object_id of its type in resource-mappings-aws.yaml. A path that starts with a capital is a
# property of the template. The others are what the driver adds, which docs/cloudformation.md lists.
kind: ResourceMapping
name: AWS::EC2::VPC
class: cmdb_ci_network
location: region
attributes:
  name: tags.Name
  arn: arn
  cidr: CidrBlock
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::Subnet
class: cmdb_ci_cloud_subnet
location: region
attributes:
  name: tags.Name
  arn: arn
  availability_zone: availability_zone or AvailabilityZone
  cidr: CidrBlock or cidr
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId or vpc_id}
---
kind: ResourceMapping
name: AWS::EC2::SecurityGroup
class: cmdb_ci_compute_security_group
object_id: group_id or id
location: region
attributes:
  name: tags.Name or GroupName or name
  arn: arn
  short_description: GroupDescription
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId or vpc_id}
---
kind: ResourceMapping
name: AWS::EC2::Instance
class: cmdb_ci_vm_instance
location: region
attributes:
  name: tags.Name
  arn: arn
  availability_zone: availability_zone or AvailabilityZone
  instance_type: InstanceType or instance_type
  cpus: InstanceType | vcpus or instance_type | vcpus
  ip_address: private_ip or PrivateIpAddress
  public_ip_address: public_ip
  fqdn: private_dns
  key_name: KeyName or key_name
  state:
    from: instance_state
    values: {pending: "on", running: "on", stopping: "off", stopped: "off", shutting-down: "off"}
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: subnet_id or SubnetId or NetworkInterfaces.*.SubnetId}
  - {class: cmdb_ci_compute_security_group, object_id: security_groups or SecurityGroupIds or NetworkInterfaces.*.GroupSet}
  - {class: cmdb_ci_os_template, object_id: ImageId or image_id}
  - {class: cmdb_ci_cloud_instance_profile, name: IamInstanceProfile, global: true}
---
kind: ResourceMapping
name: AWS::AutoScaling::AutoScalingGroup
class: cmdb_ci_instance_scale_set
object_id: arn or id
location: region
attributes:
  name: id
  arn: arn
  min_size: MinSize
  max_size: MaxSize
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: VPCZoneIdentifier}
  - {class: cmdb_ci_lb_pool, object_id: TargetGroupARNs}
---
kind: ResourceMapping
name: AWS::EC2::KeyPair
class: cmdb_ci_cloud_key_pair
object_id: key_pair_id or id
location: region
attributes:
  name: KeyName or id
  arn: arn
  fingerprint: fingerprint
  tags: tags
---
kind: ResourceMapping
name: AWS::ResourceGroups::Group
class: cmdb_ci_resource_group
object_id: arn
location: region
attributes:
  name: Name or id
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::NetworkInterface
class: cmdb_ci_nic
location: region
attributes:
  name: tags.Name
  arn: arn
  ip_address: private_ip or PrivateIpAddress
  mac_address: mac_address
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetId}
  - {class: cmdb_ci_compute_security_group, object_id: security_groups or GroupSet}
---
kind: ResourceMapping
name: AWS::EC2::EIP
class: cmdb_ci_cloud_public_ipaddress
object_id: allocation_id or id
location: region
attributes:
  name: tags.Name or id
  arn: arn
  public_ip_address: id
  tags: tags
references:
  - {class: cmdb_ci_nic, object_id: network_interface}
---
kind: ResourceMapping
name: AWS::EC2::NatGateway
class: cmdb_ci_nat_gateway
location: region
attributes:
  name: tags.Name
  ip_address: private_ip or PrivateIpAddress
  public_ip_address: public_ip
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetId}
  - {class: cmdb_ci_cloud_public_ipaddress, object_id: AllocationId}
---
kind: ResourceMapping
name: AWS::EC2::InternetGateway
class: cmdb_ci_internet_gateway
location: region
attributes:
  name: tags.Name
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: vpc_id}
---
kind: ResourceMapping
name: AWS::EC2::RouteTable
class: cmdb_ci_route_table
location: region
attributes:
  name: tags.Name
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId}
  - {class: cmdb_ci_nat_gateway, object_id: nat_gateways}
---
kind: ResourceMapping
name: AWS::EC2::Volume
class: cmdb_ci_storage_volume
location: region
attributes:
  name: tags.Name
  arn: arn
  availability_zone: availability_zone or AvailabilityZone
  size_gb: Size or size
  storage_type: VolumeType or type
  encrypted: Encrypted or encrypted
  tags: tags
---
kind: ResourceMapping
name: AWS::S3::Bucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  fqdn: fqdn
  tags: tags
---
kind: ResourceMapping
name: AWS::EFS::FileSystem
class: cmdb_ci_storage_fileshare
location: region
attributes:
  name: tags.Name
  arn: arn
  fqdn: fqdn
  encrypted: Encrypted
  tags: tags
---
kind: ResourceMapping
name: AWS::RDS::DBInstance
class: cmdb_ci_cloud_database
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  engine: engine or Engine
  version: version or EngineVersion
  instance_type: DBInstanceClass
  availability_zone: availability_zone or AvailabilityZone
  multi_az: MultiAZ or multi_az
  size_gb: AllocatedStorage
  storage_type: StorageType or storage_type
  fqdn: fqdn
  port: port or Port
  tags: tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: VPCSecurityGroups}
  - {class: cmdb_ci_cloud_subnet_group, name: DBSubnetGroupName}
  - {class: cmdb_ci_cloud_parameter_group, name: DBParameterGroupName}
---
kind: ResourceMapping
name: AWS::RDS::DBCluster
class: cmdb_ci_cloud_database
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  engine: engine or Engine
  version: version or EngineVersion
  fqdn: fqdn
  port: port or Port
  tags: tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: VpcSecurityGroupIds}
---
kind: ResourceMapping
name: AWS::DynamoDB::Table
class: cmdb_ci_cloud_database
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::ElastiCache::CacheCluster
class: cmdb_ci_cloud_database
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  engine: Engine
  version: version or EngineVersion
  instance_type: CacheNodeType
  port: Port or port
  tags: tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: VpcSecurityGroupIds}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancing::LoadBalancer
class: cmdb_ci_cloud_load_balancer
location: region
attributes:
  name: id
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: Subnets}
  - {class: cmdb_ci_compute_security_group, object_id: SecurityGroups}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::LoadBalancer
class: cmdb_ci_cloud_load_balancer
object_id: arn
location: region
attributes:
  name: name
  arn: arn
  fqdn: fqdn
  type: Type or type
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: Subnets or SubnetMappings.*.SubnetId}
  - {class: cmdb_ci_compute_security_group, object_id: SecurityGroups}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::TargetGroup
class: cmdb_ci_lb_pool
object_id: arn
location: region
attributes:
  name: name
  arn: arn
  port: Port
  protocol: Protocol
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId}
---
kind: ResourceMapping
name: AWS::EKS::Cluster
class: cmdb_ci_kubernetes_cluster
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  version: Version
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: ResourcesVpcConfig.SubnetIds}
  - {class: cmdb_ci_compute_security_group, object_id: ResourcesVpcConfig.SecurityGroupIds}
  - {class: cmdb_ci_cloud_identity, object_id: RoleArn, global: true}
---
kind: ResourceMapping
name: AWS::Route53::HostedZone
class: cmdb_ci_dns_zone
global: true
attributes:
  name: fqdn
  arn: arn
  fqdn: fqdn
  short_description: HostedZoneConfig.Comment
  tags: tags
---
kind: ResourceMapping
name: AWS::Route53::RecordSet
class: cmdb_ci_dns_name
object_id: record_id
global: true
attributes:
  name: fqdn
  fqdn: fqdn
  type: Type
  ttl: TTL
  records: ResourceRecords
references:
  - {class: cmdb_ci_dns_zone, object_id: zone_id, global: true}
---
kind: ResourceMapping
name: AWS::SQS::Queue
class: cmdb_ci_cloud_queue
object_id: arn
location: region
attributes:
  name: name
  arn: arn
  endpoint: id
  tags: tags
---
kind: ResourceMapping
name: AWS::SNS::Topic
class: cmdb_ci_cloud_topic
object_id: arn
location: region
attributes:
  name: name
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::Lambda::Function
class: cmdb_ci_cloud_function
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  runtime: Runtime
  memory: MemorySize
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: VpcConfig.SubnetIds}
  - {class: cmdb_ci_compute_security_group, object_id: VpcConfig.SecurityGroupIds}
  - {class: cmdb_ci_cloud_identity, object_id: Role, global: true}
---
kind: ResourceMapping
name: AWS::IAM::Role
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: id
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::IAM::User
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: id
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::EgressOnlyInternetGateway
class: cmdb_ci_internet_gateway
location: region
attributes:
  name: tags.Name
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId}
---
kind: ResourceMapping
name: AWS::EC2::NetworkAcl
class: cmdb_ci_network_acl
location: region
attributes:
  name: tags.Name
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId}
---
kind: ResourceMapping
name: AWS::EC2::VPNGateway
class: cmdb_ci_virtual_pvt_gateway
location: region
attributes:
  name: tags.Name
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::CustomerGateway
class: cmdb_ci_customer_gateway
location: region
attributes:
  name: tags.Name or DeviceName
  arn: arn
  ip_address: IpAddress
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::DHCPOptions
class: cmdb_ci_dhcp_options
location: region
attributes:
  name: tags.Name
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::VPCEndpoint
class: cmdb_ci_cloud_private_endpoint
location: region
attributes:
  name: tags.Name or ServiceName
  arn: arn
  service: ServiceName
  type: VpcEndpointType
  tags: tags
references:
  - {class: cmdb_ci_network, object_id: VpcId}
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetIds}
  - {class: cmdb_ci_compute_security_group, object_id: SecurityGroupIds}
---
kind: ResourceMapping
name: AWS::RDS::DBSubnetGroup
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: DBSubnetGroupDescription
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetIds}
---
kind: ResourceMapping
name: AWS::ElastiCache::SubnetGroup
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: Description
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetIds}
---
kind: ResourceMapping
name: AWS::Redshift::ClusterSubnetGroup
class: cmdb_ci_cloud_subnet_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: Description
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: SubnetIds}
---
kind: ResourceMapping
name: AWS::RDS::DBParameterGroup
class: cmdb_ci_cloud_parameter_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::RDS::OptionGroup
class: cmdb_ci_cloud_parameter_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: OptionGroupDescription
  tags: tags
---
kind: ResourceMapping
name: AWS::EC2::LaunchTemplate
class: cmdb_ci_cloud_launch_template
location: region
attributes:
  name: LaunchTemplateName
  arn: arn
  instance_type: LaunchTemplateData.InstanceType
  tags: tags
references:
  - {class: cmdb_ci_compute_security_group, object_id: LaunchTemplateData.SecurityGroupIds}
  - {class: cmdb_ci_cloud_instance_profile, name: LaunchTemplateData.IamInstanceProfile.Arn or LaunchTemplateData.IamInstanceProfile.Name, global: true}
---
kind: ResourceMapping
name: AWS::EC2::PlacementGroup
class: cmdb_ci_cloud_placement_group
location: region
attributes:
  name: id
  arn: arn
  type: Strategy
  tags: tags
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::Listener
class: cmdb_ci_lb_service
object_id: arn
location: region
attributes:
  arn: arn
  port: Port
  protocol: Protocol
  tags: tags
part_of: {class: cmdb_ci_cloud_load_balancer, name: LoadBalancerArn}
references:
  - {class: cmdb_ci_lb_pool, name: DefaultActions.*.TargetGroupArn}
  - {class: cmdb_ci_certificate, name: Certificates.*.CertificateArn}
---
kind: ResourceMapping
name: AWS::ElasticLoadBalancingV2::TrustStore
class: cmdb_ci_cloud_trust_store
object_id: arn
location: region
attributes:
  name: Name
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_object_storage, name: CaCertificatesBundleS3Bucket}
---
kind: ResourceMapping
name: AWS::CertificateManager::Certificate
class: cmdb_ci_certificate
object_id: arn
location: region
attributes:
  name: DomainName
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::KMS::Key
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region
attributes:
  name: tags.Name or Description
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::KMS::ReplicaKey
class: cmdb_ci_cloud_encryption_key
object_id: arn
location: region
attributes:
  name: tags.Name or Description
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::IAM::Group
class: cmdb_ci_cloud_identity
object_id: arn
global: true
attributes:
  name: id
  arn: arn
---
kind: ResourceMapping
name: AWS::IAM::ManagedPolicy
class: cmdb_ci_cloud_access_policy
object_id: arn
global: true
attributes:
  name: ManagedPolicyName or id | last
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::IAM::InstanceProfile
class: cmdb_ci_cloud_instance_profile
object_id: arn
global: true
attributes:
  name: id
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_identity, name: Roles, global: true}
---
kind: ResourceMapping
name: AWS::IAM::OIDCProvider
class: cmdb_ci_cloud_identity_provider
object_id: arn
global: true
attributes:
  name: Url
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::RolesAnywhere::TrustAnchor
class: cmdb_ci_cloud_identity_provider
location: region
attributes:
  name: Name
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::RolesAnywhere::Profile
class: cmdb_ci_cloud_instance_profile
location: region
attributes:
  name: Name
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_identity, name: RoleArns, global: true}
---
kind: ResourceMapping
name: AWS::Logs::LogGroup
class: cmdb_ci_cloud_log_group
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  retention_days: RetentionInDays
  tags: tags
references:
  - {class: cmdb_ci_cloud_encryption_key, name: KmsKeyId}
---
kind: ResourceMapping
name: AWS::CloudWatch::Alarm
class: cmdb_ci_cloud_alarm
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: AlarmDescription
  tags: tags
references:
  - {class: cmdb_ci_cloud_topic, name: AlarmActions}
---
kind: ResourceMapping
name: AWS::CloudWatch::CompositeAlarm
class: cmdb_ci_cloud_alarm
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  short_description: AlarmDescription
  tags: tags
references:
  - {class: cmdb_ci_cloud_topic, name: AlarmActions}
---
kind: ResourceMapping
name: AWS::CloudWatch::MetricStream
class: cmdb_ci_cloud_metric_stream
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_identity, name: RoleArn, global: true}
---
kind: ResourceMapping
name: AWS::Events::Rule
class: cmdb_ci_cloud_event_rule
object_id: arn
location: region
attributes:
  name: Name or id | last
  arn: arn
  short_description: Description
  tags: tags
---
kind: ResourceMapping
name: AWS::ECR::Repository
class: cmdb_ci_container_repository
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::ECS::Cluster
class: cmdb_ci_cloud_ecs_cluster
object_id: arn
location: region
attributes:
  name: id | last
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::ECS::CapacityProvider
class: cmdb_ci_cloud_ecs_capacity_provider
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_instance_scale_set, name: AutoScalingGroupProvider.AutoScalingGroupArn}
---
kind: ResourceMapping
name: AWS::ECS::Service
class: cmdb_ci_cloud_ecs_service
object_id: arn
location: region
attributes:
  name: id | last
  arn: arn
  desired_count: DesiredCount
  launch_type: LaunchType
  tags: tags
references:
  - {class: cmdb_ci_cloud_ecs_cluster, name: Cluster}
  - {class: cmdb_ci_cloud_ecs_task_definition, name: TaskDefinition}
  - {class: cmdb_ci_cloud_subnet, object_id: NetworkConfiguration.AwsvpcConfiguration.Subnets}
  - {class: cmdb_ci_compute_security_group, object_id: NetworkConfiguration.AwsvpcConfiguration.SecurityGroups}
  - {class: cmdb_ci_lb_pool, name: LoadBalancers.*.TargetGroupArn}
---
kind: ResourceMapping
name: AWS::ECS::ExpressGatewayService
class: cmdb_ci_cloud_ecs_service
object_id: arn
location: region
attributes:
  name: ServiceName
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_ecs_cluster, name: Cluster}
  - {class: cmdb_ci_cloud_identity, name: ExecutionRoleArn, global: true}
---
kind: ResourceMapping
name: AWS::ECS::TaskDefinition
class: cmdb_ci_cloud_ecs_task_definition
object_id: arn
location: region
attributes:
  name: Family
  arn: arn
  tags: tags
references:
  - {class: cmdb_ci_cloud_identity, name: TaskRoleArn, global: true}
  - {class: cmdb_ci_cloud_identity, name: ExecutionRoleArn, global: true}
---
kind: ResourceMapping
name: AWS::EKS::Nodegroup
class: cmdb_ci_instance_scale_set
object_id: full_name
location: region
attributes:
  name: id | last
  arn: arn
  instance_type: InstanceTypes.0
  min_size: ScalingConfig.MinSize
  max_size: ScalingConfig.MaxSize
  tags: tags
references:
  - {class: cmdb_ci_kubernetes_cluster, name: ClusterName}
  - {class: cmdb_ci_cloud_subnet, object_id: Subnets}
  - {class: cmdb_ci_cloud_identity, name: NodeRole, global: true}
---
kind: ResourceMapping
name: AWS::Lambda::LayerVersion
class: cmdb_ci_cloud_function_layer
object_id: arn
location: region
attributes:
  name: LayerName
  arn: arn
  short_description: Description
---
kind: ResourceMapping
name: AWS::CodeDeploy::Application
class: cmdb_ci_cloud_deployment_app
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::S3Express::DirectoryBucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region
attributes:
  name: id
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::S3Tables::TableBucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region
attributes:
  name: TableBucketName
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::S3Vectors::VectorBucket
class: cmdb_ci_cloud_object_storage
object_id: arn
location: region
attributes:
  name: VectorBucketName
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::Route53Resolver::ResolverEndpoint
class: cmdb_ci_dns_resolver
location: region
attributes:
  name: Name
  arn: arn
  type: Direction
  tags: tags
references:
  - {class: cmdb_ci_cloud_subnet, object_id: IpAddresses.*.SubnetId}
  - {class: cmdb_ci_compute_security_group, object_id: SecurityGroupIds}
---
kind: ResourceMapping
name: AWS::Route53Resolver::ResolverRule
class: cmdb_ci_dns_resolver_rule
location: region
attributes:
  name: Name or DomainName
  arn: arn
  type: RuleType
  tags: tags
references:
  - {class: cmdb_ci_dns_resolver, name: ResolverEndpointId}
---
kind: ResourceMapping
name: AWS::Route53Resolver::FirewallRuleGroup
class: cmdb_ci_dns_firewall
location: region
attributes:
  name: Name
  arn: arn
  tags: tags
---
kind: ResourceMapping
name: AWS::Route53Resolver::FirewallDomainList
class: cmdb_ci_dns_domain_list
location: region
attributes:
  name: Name
  arn: arn
  tags: tags
