kind: CredentialMapping
name: local
description: For templates that need no credential.
block: Local Datacenter
---
kind: CredentialMapping
name: aws
provider: aws
block: AWS Datacenter
arguments:
  access_key: credential.access_key
  secret_key: credential.secret_key
  token: credential.token
  region: location
variables:
  # Public modules have a region variable that beats AWS_REGION for each resource.
  region: location
env:
  AWS_ACCESS_KEY_ID: credential.access_key
  AWS_SECRET_ACCESS_KEY: credential.secret_key
  AWS_SESSION_TOKEN: credential.token
  AWS_REGION: location
---
kind: CredentialMapping
name: azure
provider: azurerm
block: Azure Datacenter
arguments:
  subscription_id: credential.subscription_id or account.account_id
  tenant_id: credential.tenant_id
  client_id: credential.client_id
  client_secret: credential.client_secret
variables:
  # The provider has no region: each resource names its own.
  location: location
  region: location
env:
  ARM_SUBSCRIPTION_ID: credential.subscription_id or account.account_id
  ARM_TENANT_ID: credential.tenant_id
  ARM_CLIENT_ID: credential.client_id
  ARM_CLIENT_SECRET: credential.client_secret
---
kind: CredentialMapping
name: google
provider: [google, google-beta]
block: Google Datacenter
arguments:
  credentials: credential.credentials
  project: credential.project or account.account_id
  region: location
variables:
  region: location
env:
  GOOGLE_CREDENTIALS: credential.credentials
  GOOGLE_PROJECT: credential.project or account.account_id
  GOOGLE_REGION: location
---
kind: CredentialMapping
name: vsphere
provider: vsphere
block: VMware Datacenter
arguments:
  user: credential.user
  password: credential.password
  vsphere_server: credential.vsphere_server
variables:
  region: location
env:
  VSPHERE_USER: credential.user
  VSPHERE_PASSWORD: credential.password
  VSPHERE_SERVER: credential.vsphere_server
---
kind: CredentialMapping
name: ibm
provider: ibm
block: IBM Datacenter
arguments:
  ibmcloud_api_key: credential.ibmcloud_api_key
  iaas_classic_username: credential.iaas_classic_username
  iaas_classic_api_key: credential.iaas_classic_api_key
  region: location
variables:
  region: location
env:
  IC_API_KEY: credential.ibmcloud_api_key
  IAAS_CLASSIC_USERNAME: credential.iaas_classic_username
  IAAS_CLASSIC_API_KEY: credential.iaas_classic_api_key
  IC_REGION: location
