# What cmpd needs to know of the shelf cloud, whoever has an account there.
kind: CredentialMapping
name: shelf
provider: shelf
block: Shelf Datacenter
arguments:
  token: credential.token
  region: location
env:
  SHELF_TOKEN: credential.token
  SHELF_REGION: location
---
kind: ResourceBlock
name: Shelf Datacenter
class: cmdb_ci_logical_datacenter
interfaces:
  - name: Terraform Orchestration Interface
    operations:
      - name: CreateStack
        steps:
          - &step
            name: deploy
            type: cloud_api
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: "1.0"
            parameters: &parameters
              Script: ${CloudScript.scripts.TerraformDeploy}
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              TemplateParameters: ${parameter.TemplateParameters}
              ProviderParameters: ${parameter.ProviderParameters}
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
kind: ResourceMapping
name: shelf_bucket
class: cmdb_ci_cloud_object_storage
location: region
attributes:
  name: name
  size_gb: quota_gb
