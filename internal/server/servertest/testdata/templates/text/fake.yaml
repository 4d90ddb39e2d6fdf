variables:
  - {name: text, type: string, default: from the template}
  - {name: serial, type: number, default: 1}
---
resources:
  - {name: note, input: {{json .text}}}
outputs: {text: {{json .text}}, serial: {{json .serial}}}
