# It fails half-way, unless exit_code is 0.
variables:
  - {name: exit_code, type: number, default: 1}
---
resources:
  - {name: first}
  - {name: second{{if ne .exit_code.String "0"}}, fails: it exited with {{.exit_code}}{{end}}}
  - {name: third}
