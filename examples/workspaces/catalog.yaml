# Two items of one template, which differ in their workspace. They need no cloud, no credential and no provider.
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: workspaces
source: ./templates
---
kind: CatalogItem
name: service-staging
title: Service, for staging
description: Stand-in replicas of a service, with the settings for staging.
config_provider: workspaces
template: service
workspace: staging
accounts: [local]
---
kind: CatalogItem
name: service-production
title: Service, for production
description: Stand-in replicas of a service, with the settings for production.
config_provider: workspaces
template: service
workspace: production
accounts: [local]
