# These are ordered in the account of examples/aws, so apply that folder first.
kind: ConfigProvider
name: cloudformation-examples
source: ./templates
---
kind: CatalogItem
name: job-queue
title: Job queue
description: A queue, a second one for the jobs that keep failing, and a bucket for results.
category: Messaging
config_provider: cloudformation-examples
template: job-queue.yaml
