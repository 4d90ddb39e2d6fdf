# Points the account of examples/aws at moto, a stand-in for AWS. Apply it after that folder.
kind: ServiceAccount
name: dev
cloud: aws
account_id: "123456789012"
credential: aws-dev
locations: [us-east-1, eu-west-1]
env:
  AWS_ENDPOINT_URL: {env: MOTO_URL}
  # S3 Control puts the account id before the host's name, so those calls need the proxy to arrive.
  HTTP_PROXY: {env: MOTO_URL}
