kind: ConfigProvider
name: aws-examples
source: ./templates
---
kind: CatalogItem
name: web-server
title: Web server
description: One instance in a network of its own, reachable on port 443 from inside it.
category: Compute
config_provider: aws-examples
template: web-server
