variables:
  - {name: password, type: string, sensitive: true}
---
resources:
  - {name: login, secret: {{json .password}}}
  - {name: careless, says: {{json .password}}}
secret_outputs: {password: {{json .password}}}
