- kind: User
  name: admin
  roles: [admin]
