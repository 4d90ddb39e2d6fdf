- kind: ResourceBlock
  name: AWS Datacenter
  class: cmdb_ci_aws_datacenter
  interfaces:
    - &terraform
      name: Terraform Orchestration Interface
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
                AdditionalParameters: '{"ServerType":"$(Script:sn_cmp_terraform.TerraformCommandUtils.getConfigProviderServerTypeByName[arg=${parameter.WorkloadConfigProvider}])"}'
                ConfigMgmtProviderInfo: $(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.sn_cmp_wl_cfg_mgmt_provider[name=${parameter.WorkloadConfigProvider}].credential))
                ConfigurationParameters: ${parameter.ConfigurationParameters}
                NodeAddress: $(ci.cmdb_ci_workload_config_provider[name=${parameter.WorkloadConfigProvider}].url)
                ProviderParameters: ${parameter.ProviderParameters}
                Script: ${CloudScript.scripts.TerraformDeploy}
                TemplateParameters: ${parameter.TemplateParameters}
              response_processors: [Terraform Deploy Processor]
        - name: DeleteStack
          steps:
            - <<: *step
              name: destroy
              parameters:
                <<: *parameters
                Script: ${CloudScript.scripts.DestroyTerraform}
              response_processors: [Terraform Destroy Processor]
    - name: Power Interface
      operations:
        - name: Stop
          description: Stops the stack's EC2 instances and RDS databases. Their disks are kept.
          resource_types: &machines [aws_instance, aws_db_instance, "AWS::EC2::Instance", "AWS::RDS::DBInstance"]
          steps:
            - {name: stop, type: cloud_api, provider: AWS, interface: Power Interface, method: Stop, version: "1.0"}
        - name: Start
          description: Starts the stack's RDS databases and EC2 instances.
          resource_types: *machines
          steps:
            - {name: start, type: cloud_api, provider: AWS, interface: Power Interface, method: Start, version: "1.0"}

- kind: ResourceBlock
  name: Azure Datacenter
  class: cmdb_ci_azure_datacenter
  interfaces: [*terraform]

- kind: ResourceBlock
  name: Google Datacenter
  class: cmdb_ci_google_datacenter
  interfaces: [*terraform]

- kind: ResourceBlock
  name: VMware Datacenter
  class: cmdb_ci_vcenter_datacenter
  interfaces: [*terraform]

- kind: ResourceBlock
  name: IBM Datacenter
  class: cmdb_ci_ibm_datacenter
  interfaces: [*terraform]

- kind: ResourceBlock
  name: Local Datacenter
  class: cmdb_ci_logical_datacenter
  interfaces: [*terraform]
