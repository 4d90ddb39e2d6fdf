# Server.Hanging holds an order of it at thing.slow.
---
resources:
  - {name: quick, key: 0}
  - {name: quick, key: 1}
  - {name: quick, key: 2}
  - {name: slow}
