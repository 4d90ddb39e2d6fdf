# No resources, and outputs that are not plain text.
variables:
  - {name: tags, type: map, default: {}}
---
outputs: {tags: {{json .tags}}, names: {{json (keys .tags)}}}
