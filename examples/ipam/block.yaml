kind: CredentialMapping
name: ipam
block: IPAM Datacenter
---
kind: ResourceBlock
name: IPAM Datacenter
class: cmdb_ci_logical_datacenter
interfaces:
  - name: Terraform Orchestration Interface
    operations:
      - name: CreateStack
        steps:
          - name: reserve
            provider: IPAM
            interface: Addresses
            method: Reserve
            version: "1.0"
            parameters:
              subnet: ${parameter.subnet}
              hostname: ${parameter.StackName}
            # Once the host is up it uses the address, whatever fails afterwards.
            keep_after_apply: true
            undo: &release
              name: release
              provider: IPAM
              interface: Addresses
              method: Release
              version: "1.0"
              parameters:
                id: ${Addresses.Reserve.Output.resp.id}
          - &terraform
            name: deploy
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: "1.0"
            parameters: &parameters
              Script: ${CloudScript.scripts.TerraformDeploy}
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              TemplateParameters: ${parameter.TemplateParameters}
              NodeAddress: $(ci.cmdb_ci_workload_config_provider[name=${parameter.WorkloadConfigProvider}].url)
              # An update and the destroy read this from the order that made the stack.
              ProviderParameters:
                variables:
                  address: ${Addresses.Reserve.Output.resp.address}
            response_processors: [Terraform Deploy Processor]
      - name: DeleteStack
        steps:
          - <<: *terraform
            name: destroy
            parameters:
              <<: *parameters
              Script: ${CloudScript.scripts.DestroyTerraform}
            response_processors: [Terraform Destroy Processor]
          - <<: *release
            undoes: reserve
