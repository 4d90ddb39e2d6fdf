kind: ServiceAccount
name: prod
cloud: local
---
kind: ConfigProvider
name: d
source: ./template
---
kind: CatalogItem
name: d
config_provider: d
template: .
expose: [name, size, owner, stage, debug, least, most]
fields:
  name: {label: Name, group: Basics, default: 007}
  size: {options: [small, large], accounts: {prod: {options: [large]}}}
  owner: {required: true}
  stage: {value: test, accounts: {prod: {value: live}}}
  debug: {hidden: true}
  password: {value: {env: DB_PASSWORD}}
