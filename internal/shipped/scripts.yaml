kind: Script
name: Terraform Deploy Processor
type: response_processor
source: {file: scripts/deploy-processor.js}
---
kind: Script
name: Terraform Destroy Processor
type: response_processor
source: {file: scripts/destroy-processor.js}
---
kind: Script
name: TerraformDeploy
type: cloud_script
source: {file: scripts/terraform-deploy.js}
---
kind: Script
name: DestroyTerraform
type: cloud_script
source: {file: scripts/destroy-terraform.js}
---
kind: Script
name: sn_cmp_terraform.TerraformResponseProcessor
type: include
source: {file: scripts/terraform-response-processor.js}
---
kind: Script
name: sn_cmp_terraform.DeprovisionTerraformResponseProcessor
type: include
source: {file: scripts/deprovision-terraform-response-processor.js}
---
kind: Script
name: sn_cmp_terraform.TerraformCommandUtils
type: include
source: {file: scripts/terraform-command-utils.js}
