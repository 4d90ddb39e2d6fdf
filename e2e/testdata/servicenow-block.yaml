# The seven parameters as ServiceNow's documentation gives them, and processors in its style.
kind: ResourceBlock
name: AWS Datacenter
class: cmdb_ci_aws_datacenter
interfaces:
  - name: Terraform Orchestration Interface
    operations:
      - name: CreateStack
        steps:
          - name: deploy
            type: cloud_api
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: 1.0
            condition: ""
            parameters:
              AdditionalParameters: '{"ServerType":"$(Script:sn_cmp_terraform.TerraformCommandUtils.getConfigProviderServerTypeByName[arg=${parameter.WorkloadConfigProvider}])"}'
              ConfigMgmtProviderInfo: $(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.sn_cmp_wl_cfg_mgmt_provider[name=${parameter.WorkloadConfigProvider}].credential))
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              NodeAddress: $(ci.cmdb_ci_workload_config_provider[name=${parameter.WorkloadConfigProvider}].url)
              ProviderParameters: ${parameter.ProviderParameters}
              Script: ${CloudScript.scripts.TerraformDeploy}
              TemplateParameters: ${parameter.TemplateParameters}
            response_processors: [Our deploy processor]
      - name: DeleteStack
        steps:
          - name: destroy
            type: cloud_api
            provider: Terraform OpenSource
            interface: Configuration Orchestration Interface
            method: ExecuteCommand
            version: "1.0"
            parameters:
              AdditionalParameters: '{"ServerType":"$(Script:sn_cmp_terraform.TerraformCommandUtils.getConfigProviderServerTypeByName[arg=${parameter.WorkloadConfigProvider}])"}'
              ConfigMgmtProviderInfo: $(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.sn_cmp_wl_cfg_mgmt_provider[name=${parameter.WorkloadConfigProvider}].credential))
              ConfigurationParameters: ${parameter.ConfigurationParameters}
              NodeAddress: $(ci.cmdb_ci_workload_config_provider[name=${parameter.WorkloadConfigProvider}].url)
              ProviderParameters: ${parameter.ProviderParameters}
              Script: ${CloudScript.scripts.DestroyTerraform}
              TemplateParameters: ${parameter.TemplateParameters}
            response_processors: [Our destroy processor]
---
kind: Script
name: Our deploy processor
type: response_processor
source: |
  function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId) {
    var state = global.JSON.parse(global.JSON.parse(response).terraform.state);
    gs.info('deployed {0} in {1} for {2}', cloudServiceAccountId, ldc, new global.JSON().decode(requestorContext).userId);
    var entries = new sn_cmp_terraform.TerraformResponseProcessor()
      .processResponse(state, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId);
    return global.JSON.stringify(entries);
  }
---
kind: Script
name: Our destroy processor
type: response_processor
source: |
  function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, requestorContext, stackId) {
    var states = global.JSON.parse(response).terraform;
    var retired = new sn_cmp_terraform.DeprovisionTerraformResponseProcessor()
      .updateStackItemTermination(stackId, global.JSON.parse(states['state.before']), states['state.after']);
    gs.warn('retired: ' + retired);
    return global.JSON.stringify([{}]);
  }
