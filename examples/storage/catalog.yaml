kind: ConfigProvider
name: storage-examples
source: ./templates
---
kind: CatalogItem
name: bucket
title: Bucket
description: A bucket on the shelf.
config_provider: storage-examples
template: bucket
