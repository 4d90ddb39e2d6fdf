package cloudformation

import (
	"context"
	"net/url"
	"strings"

	"cmpd/internal/platform/awsapi"
)

// lookup is the call that asks a resource's own service for what CloudFormation doesn't tell, such as an address, or an
// id that is not the physical one.
type lookup struct {
	service awsapi.Service
	// The call names the resource by its physical id, in the argument.
	action, argument string
	// item is the path of the resource in the answer. Fields has the path of each detail in that; [] ends that of a
	// list.
	item   string
	fields map[string]string
}

var (
	ec2           = awsapi.Service{Name: "ec2", Setting: "EC2", Version: "2016-11-15"}
	rds           = awsapi.Service{Name: "rds", Setting: "RDS", Version: "2014-10-31"}
	autoScaling   = awsapi.Service{Name: "autoscaling", Setting: "AUTO_SCALING", Version: "2011-01-01"}
	elastiCache   = awsapi.Service{Name: "elasticache", Setting: "ELASTICACHE", Version: "2015-02-02"}
	loadBalancing = awsapi.Service{
		Name: "elasticloadbalancing", Setting: "ELASTIC_LOAD_BALANCING_V2", Version: "2015-12-01",
	}
)

var lookups = map[string]lookup{
	"AWS::EC2::Instance": {ec2, "DescribeInstances", "InstanceId.1", "reservationSet/item/instancesSet/item",
		map[string]string{
			"availability_zone": "placement/availabilityZone", "image_id": "imageId", "instance_type": "instanceType",
			"instance_state": "instanceState/name", "key_name": "keyName", "private_ip": "privateIpAddress",
			"private_dns": "privateDnsName",
			"public_ip":   "ipAddress", "security_groups": "groupSet/item/groupId[]", "subnet_id": "subnetId",
		}},
	"AWS::EC2::Subnet": {ec2, "DescribeSubnets", "SubnetId.1", "subnetSet/item",
		map[string]string{"availability_zone": "availabilityZone", "cidr": "cidrBlock", "vpc_id": "vpcId"}},
	"AWS::EC2::SecurityGroup": {ec2, "DescribeSecurityGroups", "GroupId.1", "securityGroupInfo/item",
		map[string]string{"group_id": "groupId", "name": "groupName", "vpc_id": "vpcId"}},
	"AWS::EC2::EIP": {ec2, "DescribeAddresses", "PublicIp.1", "addressesSet/item",
		map[string]string{
			"allocation_id": "allocationId", "network_interface": "networkInterfaceId", "public_ip": "publicIp",
		}},
	"AWS::EC2::KeyPair": {ec2, "DescribeKeyPairs", "KeyName.1", "keySet/item",
		map[string]string{"fingerprint": "keyFingerprint", "key_pair_id": "keyPairId"}},
	"AWS::EC2::NetworkInterface": {ec2, "DescribeNetworkInterfaces", "NetworkInterfaceId.1", "networkInterfaceSet/item",
		map[string]string{
			"mac_address": "macAddress", "private_ip": "privateIpAddress", "security_groups": "groupSet/item/groupId[]",
		}},
	"AWS::EC2::NatGateway": {ec2, "DescribeNatGateways", "NatGatewayId.1", "natGatewaySet/item",
		map[string]string{
			"private_ip": "natGatewayAddressSet/item/privateIp", "public_ip": "natGatewayAddressSet/item/publicIp",
		}},
	"AWS::EC2::InternetGateway": {ec2, "DescribeInternetGateways", "InternetGatewayId.1", "internetGatewaySet/item",
		map[string]string{"vpc_id": "attachmentSet/item/vpcId"}},
	"AWS::EC2::RouteTable": {ec2, "DescribeRouteTables", "RouteTableId.1", "routeTableSet/item",
		map[string]string{"nat_gateways": "routeSet/item/natGatewayId[]"}},
	"AWS::EC2::Volume": {ec2, "DescribeVolumes", "VolumeId.1", "volumeSet/item",
		map[string]string{
			"availability_zone": "availabilityZone", "encrypted": "encrypted", "size": "size", "type": "volumeType",
		}},
	"AWS::AutoScaling::AutoScalingGroup": {autoScaling, "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1",
		"DescribeAutoScalingGroupsResult/AutoScalingGroups/member", map[string]string{"arn": "AutoScalingGroupARN"}},
	"AWS::RDS::DBInstance": {rds, "DescribeDBInstances", "DBInstanceIdentifier",
		"DescribeDBInstancesResult/DBInstances/DBInstance",
		map[string]string{
			"availability_zone": "AvailabilityZone", "engine": "Engine", "fqdn": "Endpoint/Address",
			"multi_az": "MultiAZ", "port": "Endpoint/Port", "storage_type": "StorageType", "version": "EngineVersion",
		}},
	"AWS::RDS::DBCluster": {rds, "DescribeDBClusters", "DBClusterIdentifier",
		"DescribeDBClustersResult/DBClusters/DBCluster",
		map[string]string{"engine": "Engine", "fqdn": "Endpoint", "port": "Port", "version": "EngineVersion"}},
	"AWS::ElastiCache::CacheCluster": {elastiCache, "DescribeCacheClusters", "CacheClusterId",
		"DescribeCacheClustersResult/CacheClusters/CacheCluster",
		map[string]string{"port": "ConfigurationEndpoint/Port", "version": "EngineVersion"}},
	"AWS::ElasticLoadBalancingV2::LoadBalancer": {loadBalancing, "DescribeLoadBalancers", "LoadBalancerArns.member.1",
		"DescribeLoadBalancersResult/LoadBalancers/member", map[string]string{"fqdn": "DNSName", "type": "Type"}},
}

// lookUp gives a resource's details; nil for a type that has none.
func (c *client) lookUp(ctx context.Context, resourceType, id string) (map[string]any, error) {
	l, ok := lookups[resourceType]
	if !ok || id == "" {
		return nil, nil
	}
	// A group that names no network has its name as its physical id.
	if resourceType == "AWS::EC2::SecurityGroup" && !strings.HasPrefix(id, "sg-") {
		l.argument = "GroupName.1"
	}
	const attempts = 4
	pause := c.newPause()
	for attempt := 1; ; attempt++ {
		answer, err := c.route.Query(ctx, c.key, l.service, l.action, url.Values{l.argument: {id}})
		if err == nil {
			return l.read(answer), nil
		}
		if err = explain(l.service.Name+":"+l.action, err); !isPassing(err) || attempt == attempts {
			return nil, err
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (l lookup) read(answer awsapi.Element) map[string]any {
	items := answer.All(l.item)
	if len(items) == 0 {
		return nil
	}
	details := map[string]any{}
	for name, path := range l.fields {
		path, isList := strings.CutSuffix(path, "[]")
		var texts []any
		for _, element := range items[0].All(path) {
			if text := strings.TrimSpace(element.Text); text != "" {
				texts = append(texts, text)
			}
		}
		if len(texts) > 0 && isList {
			details[name] = texts
		} else if len(texts) > 0 {
			details[name] = texts[0]
		}
	}
	return details
}
