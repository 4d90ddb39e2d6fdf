# An item whose template runs a script of its own. It needs the provider hashicorp/external, and no cloud.
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: external-data
source: ./templates
---
kind: CatalogItem
name: team-host
title: Host for a team
description: A stand-in host, tagged with what a script finds out about its team.
config_provider: external-data
template: host
accounts: [local]
