# An environment of three parts over two engines. Apply examples/aws and examples/cloudformation first.
kind: ConfigProvider
name: shop-examples
source: ./templates
---
kind: CatalogItem
name: shop-network
title: Shop network
description: A VPC with two subnets.
category: Network
config_provider: shop-examples
template: network
---
kind: CatalogItem
name: shop-app
title: Shop application
description: An instance in a subnet that exists already.
category: Compute
config_provider: shop-examples
template: app
---
kind: Blueprint
name: shop
title: Shop environment
description: A network, a job queue, and an application that uses both.
category: Environments
parameters:
  - {name: name, type: string, required: true, description: What its resources are named after.}
  - {name: size, type: string, default: t3.micro, options: [t3.micro, t3.small, t3.medium]}
parts:
  - name: net
    item: shop-network
    parameters:
      name: {$parameter: name}
  - name: queue
    item: job-queue
    parameters:
      Name: {$parameter: name}
  - name: app
    item: shop-app
    parameters:
      name: {$parameter: name}
      size: {$parameter: size}
      subnet: {$output: "net.subnets[0].id"}
      queue: {$output: queue.QueueArn}
outputs:
  address: {$output: app.private_ip}
  queue: {$output: queue.QueueArn}
