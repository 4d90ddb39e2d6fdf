# cmpd apply reads these two variables from its own environment.
kind: Credential
name: shelf-token
type: shelf
fields:
  token: {env: SHELF_TOKEN}
---
kind: ServiceAccount
name: storage
cloud: shelf
account_id: shelf-1
credential: shelf-token
locations: [attic, cellar]
env:
  SHELF_ROOT: {env: SHELF_ROOT}
