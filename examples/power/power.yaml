# Adds Stop, Start and Resize to the shipped block. Apply it after examples/aws.
# An operation is offered only on the stacks whose template has the variables that it sets.
kind: ResourceBlock
name: AWS Datacenter
interfaces:
  - name: Power Interface
    operations:
      - name: Stop
        description: Stops the instance. Its disks are kept.
        set: {power: stopped}
        steps: &apply
          - {name: apply, block: AWS Datacenter, operation: CreateStack}
      - name: Start
        set: {power: running}
        steps: *apply
      - name: Resize
        description: Restarts the instance in another size.
        parameters:
          - {name: size, label: Size, type: string, required: true, options: [t3.micro, t3.small, t3.large], sets: size}
        steps: *apply
---
kind: ConfigProvider
name: power-example
source: ./templates
---
kind: CatalogItem
name: workstation
title: Workstation
description: One instance that can be stopped, started and resized.
config_provider: power-example
template: workstation
fields:
  power: {hidden: true}
