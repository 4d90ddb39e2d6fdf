kind: Policy
name: allowed-sizes
stage: plan
when: |
  const allowed = ['t3.micro', 't3.small', 't3.medium'];
  plan.changes.some(c => c.type === 'aws_instance' && c.after && !allowed.includes(c.after.instance_type))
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
  const tagsOf = c => c.after.tags_all || c.after.tags || {};
  plan.changes.some(c => c.action === 'create' && 'tags' in c.after && !tagsOf(c)['cost-center'])
action: deny
message: Each new resource that takes tags needs the tag cost-center.
---
kind: Policy
name: no-public-bucket
stage: plan
when: |
  const guards = ['block_public_acls', 'block_public_policy', 'ignore_public_acls', 'restrict_public_buckets'];
  const toAnyone = policy => [].concat(JSON.parse(policy).Statement).some(s =>
    s.Effect === 'Allow' && [].concat(s.Principal?.AWS ?? s.Principal).includes('*'));
  plan.changes.some(({type, after}) => after && (
    /^aws_s3_bucket(_acl)?$/.test(type) && /^(public|authenticated)-/.test(after.acl) ||
    type === 'aws_s3_bucket_public_access_block' && guards.some(guard => after[guard] !== true) ||
    type === 'aws_s3_bucket_policy' && after.policy !== '(known after apply)' && toAnyone(after.policy)))
action: deny
message: A bucket may not be public.
---
kind: Policy
name: deletions-need-approval
stage: plan
when: plan.changes.some(c => c.action === 'delete' || c.action === 'replace')
action: require_approval
message: This change destroys resources.
