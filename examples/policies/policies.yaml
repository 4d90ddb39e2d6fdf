# A plan names types and attributes as its engine does: aws_instance and instance_type for Terraform,
# AWS::EC2::Instance and InstanceType for CloudFormation. So each rule here has a part for each.
kind: Policy
name: allowed-sizes
stage: plan
when: |
  const allowed = ['t3.micro', 't3.small', 't3.medium'];
  plan.changes.some(({type, after}) => after && (
    type === 'aws_instance' && !allowed.includes(after.instance_type) ||
    type === 'AWS::EC2::Instance' && !allowed.includes(after.InstanceType)))
action: deny
message: Instances may be t3.micro, t3.small or t3.medium.
---
kind: Policy
name: owner-tags
description: Tags each stack whose template has a variable named tags.
stage: order
action: set
set:
  tags: {managed-by: cmpd}
compute:
  tags: "{owner: order.owner, stack: order.stack}"
---
kind: Policy
name: required-tags
stage: plan
when: |
  // CloudFormation's plan has only the properties that the template writes, so it doesn't tell which types take tags.
  // Add the ones that you use.
  const taggable = [
    'AutoScaling::AutoScalingGroup', 'DynamoDB::Table', 'EC2::EIP', 'EC2::Instance', 'EC2::InternetGateway',
    'EC2::KeyPair', 'EC2::NatGateway', 'EC2::NetworkInterface', 'EC2::RouteTable', 'EC2::SecurityGroup', 'EC2::Subnet',
    'EC2::VPC', 'EC2::Volume', 'ECS::Cluster', 'ECS::Service', 'EFS::FileSystem', 'EKS::Cluster',
    'ElastiCache::CacheCluster', 'ElasticLoadBalancingV2::LoadBalancer', 'ElasticLoadBalancingV2::TargetGroup',
    'IAM::Role', 'IAM::User', 'KMS::Key', 'Lambda::Function', 'RDS::DBCluster', 'RDS::DBInstance',
    'Route53::HostedZone', 'S3::Bucket', 'SNS::Topic', 'SQS::Queue',
  ].map(type => 'AWS::' + type);
  const takesTags = c => 'tags' in c.after || taggable.includes(c.type);
  const tagsOf = c => c.after.tags_all || c.after.tags || {};
  plan.changes.some(c => c.action === 'create' && takesTags(c) && !tagsOf(c)['cost-center'])
action: deny
message: Each new resource that takes tags needs the tag cost-center.
---
kind: Policy
name: no-public-bucket
stage: plan
when: |
  const parsed = policy => typeof policy === 'string' ? JSON.parse(policy) : policy;
  const toAnyone = policy => policy !== '(known after apply)' && [].concat(parsed(policy).Statement).some(s =>
    s.Effect === 'Allow' && [].concat(s.Principal?.AWS ?? s.Principal).includes('*'));
  const lacksAny = (block, guards) => guards.some(guard => String(block[guard]) !== 'true');
  const inTerraform = ({type, after}) =>
    /^aws_s3_bucket(_acl)?$/.test(type) && /^(public|authenticated)-/.test(after.acl) ||
    type === 'aws_s3_bucket_public_access_block' && lacksAny(after,
      ['block_public_acls', 'block_public_policy', 'ignore_public_acls', 'restrict_public_buckets']) ||
    type === 'aws_s3_bucket_policy' && toAnyone(after.policy);
  const inCloudFormation = ({type, after}) =>
    type === 'AWS::S3::Bucket' && /^(Public|Authenticated)/.test(after.AccessControl) ||
    type === 'AWS::S3::Bucket' && after.PublicAccessBlockConfiguration && lacksAny(after.PublicAccessBlockConfiguration,
      ['BlockPublicAcls', 'BlockPublicPolicy', 'IgnorePublicAcls', 'RestrictPublicBuckets']) ||
    type === 'AWS::S3::BucketPolicy' && toAnyone(after.PolicyDocument);
  plan.changes.some(c => c.after && (inTerraform(c) || inCloudFormation(c)))
action: deny
message: A bucket may not be public.
---
kind: Policy
name: deletions-need-approval
stage: plan
when: plan.changes.some(c => c.action === 'delete' || c.action === 'replace')
action: require_approval
message: This change destroys resources.
