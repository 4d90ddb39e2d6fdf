# A designer's form over a module: labels, groups, a fixed value, and choices from a pool.
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: team-space
source: ./templates
---
kind: ResourcePool
name: Plans
options:
  - {value: free, label: Free, when: {tier: [trial, standard]}}
  - {value: team, label: Team, when: {tier: [standard]}}
---
kind: CatalogItem
name: team-space
title: Team space
description: Stand-in resources for a team, with members and limits.
category: Teams
config_provider: team-space
template: team-space
accounts: [local]
fields:
  name: {label: Team name}
  tier: {label: Tier, group: Billing}
  plan: {label: Plan, group: Billing, pool: {name: Plans, filter: {tier: tier}}}
  managed_by: {value: cmpd}
