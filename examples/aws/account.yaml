# cmpd apply reads these three variables from its own environment.
kind: Credential
name: aws-dev
type: aws
fields:
  access_key: {env: AWS_ACCESS_KEY_ID}
  secret_key: {env: AWS_SECRET_ACCESS_KEY}
---
kind: ServiceAccount
name: dev
cloud: aws
account_id: {env: AWS_ACCOUNT_ID}
credential: aws-dev
locations: [us-east-1, eu-west-1]
