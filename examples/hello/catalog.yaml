# An item that needs no cloud, no credential and no provider.
kind: ServiceAccount
name: local
cloud: local
---
kind: ConfigProvider
name: hello
source: ./templates
---
kind: CatalogItem
name: hello
title: Hello
description: Two stand-in resources and a greeting.
category: Getting started
icon: terminal
config_provider: hello
template: hello
accounts: [local]
