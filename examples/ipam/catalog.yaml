kind: ServiceAccount
name: office
cloud: ipam
account_id: office
locations: [basement]
---
kind: ConfigProvider
name: ipam
source: ./templates
---
kind: CatalogItem
name: host
title: Host
description: A stand-in host, with an address from the IPAM.
config_provider: ipam
template: host
accounts: [office]
fields:
  address: {hidden: true}
