kind: Credential
name: my-credential
type: aws                 # or azure, google, vsphere, ibm, git, or a name of your own
fields:                   # each is text, or {store: NAME, path: PATH, key: KEY} in a secret store
  access_key: ""
  secret_key: ""
---
kind: ServiceAccount
name: my-account
cloud: local              # a credential mapping; local needs nothing more
# account_id: "123456789012"
# credential: my-credential
# workload_identity: {role: "arn:aws:iam::123456789012:role/cmpd"}   # in place of a credential
# locations: [us-east-1, eu-west-1]
---
kind: CredentialMapping
name: my-cloud            # what an account gives as its cloud
provider: aws             # the Terraform provider
block: AWS Datacenter     # the resource block that runs its stacks
arguments:                # for a provider block that takes variables
  access_key: credential.access_key
  secret_key: credential.secret_key
  region: location
env:                      # for one that takes none
  AWS_ACCESS_KEY_ID: credential.access_key
  AWS_SECRET_ACCESS_KEY: credential.secret_key
  AWS_REGION: location
---
kind: SecretStore
name: my-vault
address: https://vault.example.com:8200
token: ""                 # or approle: {role_id: ID, secret_id: SECRET}
---
kind: ConfigProvider
name: my-templates
source: ""                # a git URL; left empty, upload a folder under Templates
# ref: main
# source_credential: my-git-token
# url: ssh://deploy@tf.example.com   # a host that runs the engine
# credential: my-ssh-key
---
kind: CatalogItem
name: my-item
title: My item
config_provider: ""
template: .               # the root module's folder in the source
# lease: 7d
# fields:
#   size: {label: Size, options: [small, large], default: small}
---
kind: ResourcePool
name: MySubnetPool
class: cmdb_ci_cloud_subnet
value: object_id          # the column that a choice gives
filters:                  # a filter's name, and the column that it narrows by
  Network: network
---
kind: ResourceBlock
name: My Datacenter
class: cmdb_ci_logical_datacenter
interfaces:
  - name: Terraform Orchestration Interface
    operations:
      - name: CreateStack
        steps:
          - &step
            name: deploy
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: "1.0"
            parameters: &parameters
              Script: ${CloudScript.scripts.TerraformDeploy}
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              ProviderParameters: ${parameter.ProviderParameters}
              TemplateParameters: ${parameter.TemplateParameters}
              ConfigMgmtProviderInfo: $(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.sn_cmp_wl_cfg_mgmt_provider[name=${parameter.WorkloadConfigProvider}].credential))
              NodeAddress: $(ci.cmdb_ci_workload_config_provider[name=${parameter.WorkloadConfigProvider}].url)
            response_processors: [Terraform Deploy Processor]
      - name: DeleteStack
        steps:
          - <<: *step
            name: destroy
            parameters:
              <<: *parameters
              Script: ${CloudScript.scripts.DestroyTerraform}
            response_processors: [Terraform Destroy Processor]
---
kind: Script
name: My processor
type: response_processor  # or include, cloud_script, step
source: |
  function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId) {
    return JSON.stringify([]);
  }
---
kind: CloudAPI
name: My API
base_url: https://ipam.example.com/api
# auth: {type: bearer, credential: my-token}
methods:
  - interface: Addresses
    method: Reserve
    version: "1.0"
    http_method: POST
    path: /subnets/{subnet}/reservations
    parameters:
      - {name: subnet, in: path}
      - {name: hostname, in: body, required: true}
---
kind: ResourceMapping
name: mycloud_bucket      # the Terraform resource type
class: cmdb_ci_cloud_object_storage
attributes:               # the CI's attribute, and the resource's
  name: name
---
kind: ResourceListing
name: aws_ecr_repository  # a Terraform resource type that its provider can list
provider: hashicorp/aws
version: ~> 6.46
config:                   # the arguments of the list
  region: "{location}"
---
kind: CIClass
name: u_my_class          # it starts with u_, x_ or cmdb_ci_
parent: cmdb_ci
attributes:
  slots: integer
---
kind: Policy
name: deletions-need-approval
stage: plan               # or order
when: plan.changes.some(c => c.action === 'delete' || c.action === 'replace')
action: require_approval  # or deny, warn, set
message: This change destroys resources.
# approvers: [my-group]
---
kind: Check
name: checkov
command: [checkov, --skip-download, --file, "{plan}", --output, sarif, --output-file-path, "{out}"]
env: {CKV_SKIP_PACKAGE_UPDATE_CHECK: "true", CKV_PARSE_ERROR_FAIL: "true"}
action: warn              # or deny, require_approval
# items: [my-item]
# timeout: 10m
---
kind: PriceList
name: my-prices
currency: USD
prices:                   # the first that matches a CI counts; write your own
  - {class: network, monthly: 0}
# - {class: vm_instance, query: instance_type=TYPE, hourly: PRICE}
# - {class: storage_volume, per: size_gb, monthly: PRICE}
---
kind: Quota
name: my-quota
group: ""                 # or user: NAME
max_stacks: 5
# max_monthly_cost: 500
# limits:
#   - {class: vm_instance, sum: cpus, max: 32}
---
kind: User
name: my-user
roles: [requester]        # admin, designer, operator, approver, requester, auditor
groups: []
---
kind: Group
name: my-group
roles: [requester]        # what each member has, besides their own
---
kind: IdentityProvider
name: my-company
issuer: https://id.example.com
client_id: cmpd
client_secret: ""
scopes: [profile, email, groups]
grants:                   # by the provider's group
  developers: {roles: [requester]}
---
kind: Webhook
name: my-ci
secret: ""                # 32 or more random characters
run_as: ""                # the user whose rights it has
items: []                 # the catalog items that it reaches
---
kind: Notifier
name: my-chat
type: slack               # or webhook, smtp
url: ""
events: [order.awaiting_approval, order.failed, lease.*]
---
kind: CMDBSync
name: my-instance
url: ""                   # such as https://example.service-now.com
credential: ""            # has username and password, or client_id and client_secret
classes: []               # left empty, all
---
kind: AgentPool
name: my-network

---
kind: Blueprint
name: my-blueprint
parameters:
  - {name: size, default: small}
parts:
  - name: net
    item: ""
  - name: app
    item: ""
    after: [net]
    # parameters:
    #   size: {$parameter: size}
    #   subnet: {$output: "net.subnets[0].id"}

---
kind: Schedule
name: office-hours
run_as: ""
time_zone: Europe/Berlin
labels: {env: dev}         # also items, groups and stacks
actions:
  - {cron: "0 19 * * 1-5", operation: Stop}
  - {cron: "0 7 * * 1-5", operation: Start}
