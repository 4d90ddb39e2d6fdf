# The IPAM. Put its address in base_url; cmpd apply reads the token from its own environment.
kind: Credential
name: ipam-token
type: ipam
fields:
  token: {env: IPAM_TOKEN}
---
kind: CloudAPI
name: IPAM
base_url: https://ipam.example.com/api
auth: {type: bearer, credential: ipam-token}
timeout: 10s
max_reply_bytes: 65536
methods:
  # Sent twice, it would take two addresses, so it is not marked safe.
  - interface: Addresses
    method: Reserve
    version: "1.0"
    http_method: POST
    path: /subnets/{subnet}/reservations
    parameters:
      - {name: subnet, in: path}
      - {name: hostname, in: body, required: true}
  # It names the reservation, not the address, which may be another host's by the second attempt.
  - interface: Addresses
    method: Release
    version: "1.0"
    http_method: DELETE
    path: /reservations/{id}
    parameters:
      - {name: id, in: path}
    safe: true
    accept: [404]
