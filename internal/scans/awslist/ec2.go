package awslist

import (
	"path"

	"cmpd/internal/driver"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/scans/listing"
)

var (
	ec2     = awsapi.Service{Name: "ec2", Setting: "EC2", Version: "2016-11-15"}
	ec2Tags = tags("tagSet/item", "key", "value")
)

// pagedEC2 asks for pages well below the largest, since an instance takes some kilobytes.
func pagedEC2(action string) call {
	return call{
		service: ec2, action: action, arguments: map[string]any{"MaxResults": 250},
		nextPage: "nextToken", pageArgument: "NextToken",
	}
}

func withARN(kind string) func(*client, *driver.Resource) {
	return func(c *client, r *driver.Resource) { r.Attributes["arn"] = c.arn(kind, r.Attributes) }
}

// wholeWhere reads the whole's id from the first element below an item, or from the item itself, that has the value at
// the path test.
func wholeWhere(below, test, value, id string) func(awsapi.Element) string {
	return func(item awsapi.Element) string {
		elements := []awsapi.Element{item}
		if below != "" {
			elements = item.All(below)
		}
		for _, element := range elements {
			if element.At(test) == value {
				return element.At(id)
			}
		}
		return ""
	}
}

var ec2Kinds = []kind{
	{
		Type: listing.Type{Name: "aws_vpc", Aliases: []string{"aws_default_vpc", "AWS::EC2::VPC"}},
		list: pagedEC2("DescribeVpcs"), items: "vpcSet/item", finish: withARN("vpc"),
		fields: fields{
			"id": text("vpcId"), "owner_id": text("ownerId"), "cidr_block": text("cidrBlock"), "tags": ec2Tags,
		},
	},
	{
		Type: listing.Type{Name: "aws_subnet", Aliases: []string{"aws_default_subnet", "AWS::EC2::Subnet"}},
		list: pagedEC2("DescribeSubnets"), items: "subnetSet/item", finish: withARN("subnet"),
		fields: fields{
			"id": text("subnetId"), "owner_id": text("ownerId"), "vpc_id": text("vpcId"), "tags": ec2Tags,
			"cidr_block": text("cidrBlock"), "availability_zone": text("availabilityZone"),
		},
	},
	{
		Type: listing.Type{
			Name: "aws_security_group", Aliases: []string{"aws_default_security_group", "AWS::EC2::SecurityGroup"},
			WholeTypes: []string{"aws_vpc", "aws_default_vpc", "AWS::EC2::VPC"},
		},
		whole: wholeWhere("", "groupName", "default", "vpcId"),
		list:  pagedEC2("DescribeSecurityGroups"), items: "securityGroupInfo/item", finish: withARN("security-group"),
		fields: fields{
			"id": text("groupId"), "owner_id": text("ownerId"), "vpc_id": text("vpcId"), "tags": ec2Tags,
			"name": text("groupName"), "description": text("groupDescription"),
		},
	},
	{
		Type: listing.Type{Name: "aws_internet_gateway", Aliases: []string{"AWS::EC2::InternetGateway"}},
		list: pagedEC2("DescribeInternetGateways"), items: "internetGatewaySet/item",
		finish: withARN("internet-gateway"),
		fields: fields{
			"id": text("internetGatewayId"), "owner_id": text("ownerId"), "tags": ec2Tags,
			"vpc_id": text("attachmentSet/item/vpcId"),
		},
	},
	{
		Type: listing.Type{Name: "aws_nat_gateway", Aliases: []string{"AWS::EC2::NatGateway"}},
		list: pagedEC2("DescribeNatGateways"), items: "natGatewaySet/item",
		leftOut: map[string][]string{"state": {"deleted", "failed"}},
		fields: fields{
			"id": text("natGatewayId"), "subnet_id": text("subnetId"), "vpc_id": text("vpcId"), "tags": ec2Tags,
			"connectivity_type": text("connectivityType"),
			"allocation_id":     text("natGatewayAddressSet/item/allocationId"),
			"private_ip":        text("natGatewayAddressSet/item/privateIp"),
			"public_ip":         text("natGatewayAddressSet/item/publicIp"),
		},
	},
	{
		Type: listing.Type{
			Name: "aws_instance", Aliases: []string{"AWS::EC2::Instance"},
			WholeTypes: []string{"aws_autoscaling_group", "AWS::AutoScaling::AutoScalingGroup"},
		},
		whole: wholeWhere("tagSet/item", "key", "aws:autoscaling:groupName", "value"),
		list:  pagedEC2("DescribeInstances"), items: "reservationSet/item/instancesSet/item", finish: finishInstance,
		leftOut: map[string][]string{"instanceState/name": {"terminated"}},
		fields: fields{
			"id": text("instanceId"), "ami": text("imageId"), "instance_type": text("instanceType"), "tags": ec2Tags,
			"instance_state": text("instanceState/name"), "instance_lifecycle": text("instanceLifecycle"),
			"availability_zone": text("placement/availabilityZone"), "tenancy": text("placement/tenancy"),
			"private_ip": text("privateIpAddress"), "public_ip": text("ipAddress"), "key_name": text("keyName"),
			"private_dns": text("privateDnsName"), "public_dns": text("dnsName"),
			"subnet_id": text("subnetId"), "vpc_security_group_ids": texts("groupSet/item/groupId"),
			"iam_instance_profile": text("iamInstanceProfile/arn"),
			"root_block_device":    blocks("", fields{"device_name": text("rootDeviceName")}),
			"ebs_block_device": blocks("blockDeviceMapping/item", fields{
				"device_name": text("deviceName"), "volume_id": text("ebs/volumeId"),
			}),
		},
	},
	{
		Type: listing.Type{
			Name: "aws_ebs_volume", Aliases: []string{"AWS::EC2::Volume"},
			WholeTypes: []string{"aws_instance", "AWS::EC2::Instance"},
		},
		whole: wholeWhere("attachmentSet/item", "deleteOnTermination", "true", "instanceId"),
		list:  pagedEC2("DescribeVolumes"), items: "volumeSet/item", finish: withARN("volume"),
		leftOut: map[string][]string{"status": {"deleted"}},
		fields: fields{
			"id": text("volumeId"), "availability_zone": text("availabilityZone"), "tags": ec2Tags,
			"size": number("size"), "type": text("volumeType"), "iops": number("iops"),
			"throughput": number("throughput"), "encrypted": flag("encrypted"), "kms_key_id": text("kmsKeyId"),
		},
	},
	{
		Type: listing.Type{Name: "aws_eip", Aliases: []string{"AWS::EC2::EIP"}},
		list: call{service: ec2, action: "DescribeAddresses"}, items: "addressesSet/item",
		finish: withARN("elastic-ip"),
		// Only an address of EC2-Classic, which AWS has ended, has no such id.
		leftOut: map[string][]string{"allocationId": {""}},
		fields: fields{
			"id": text("allocationId"), "allocation_id": text("allocationId"), "tags": ec2Tags,
			"public_ip": text("publicIp"), "private_ip": text("privateIpAddress"),
			"instance": text("instanceId"), "network_interface": text("networkInterfaceId"),
		},
	},
}

// finishInstance names the profile as the provider does, and sets the root volume apart from the others.
func finishInstance(c *client, r *driver.Resource) {
	a := attributes(r.Attributes)
	a["arn"] = c.arn("instance", a)
	if profile := a.text("iam_instance_profile"); profile != "" {
		a["iam_instance_profile"] = path.Base(profile)
	}
	rootName := a["root_block_device"].([]any)[0].(map[string]any)["device_name"]
	devices, _ := a["ebs_block_device"].([]any)
	root, others := []any{}, []any{}
	for _, device := range devices {
		if device.(map[string]any)["device_name"] == rootName {
			root = append(root, device)
		} else {
			others = append(others, device)
		}
	}
	a["root_block_device"], a["ebs_block_device"] = root, others
}
