# Apply examples/aws and examples/storage first: they have the accounts. Then:
#
#   cmpd order site --stack shop --account dev --location us-east-1 \
#     --provider aws.west=dev/eu-west-1 --provider shelf=storage/attic \
#     --set name=shop --set 'platforms=[aws, aws-west, shelf]'
kind: ConfigProvider
name: multi-cloud
source: ./templates
---
kind: CatalogItem
name: site
title: Site on several clouds
description: A network in up to two AWS regions, and a bucket on the shelf, all of one size.
config_provider: multi-cloud
template: site
