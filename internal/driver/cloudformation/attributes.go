package cloudformation

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/awsapi"
)

// place is where a stack is. The account is empty before AWS has given the stack an id.
type place struct{ region, account string }

func placeOf(stackID string) place {
	parsed, _ := arn.Parse(stackID) // without an id, the place is not known
	return place{parsed.Region, parsed.AccountID}
}

func (p place) partition() (name, domain string) { return awsapi.Route{Region: p.region}.Partition() }

// arnForms has the ARN of each type whose physical id is not one, from the service's name on. {name} is the end of the
// physical id, and {id} all of it.
var arnForms = map[string]string{
	"AWS::CloudWatch::Alarm":                   "cloudwatch:{region}:{account}:alarm:{id}",
	"AWS::CloudWatch::CompositeAlarm":          "cloudwatch:{region}:{account}:alarm:{id}",
	"AWS::CloudWatch::MetricStream":            "cloudwatch:{region}:{account}:metric-stream/{name}",
	"AWS::CodeDeploy::Application":             "codedeploy:{region}:{account}:application:{name}",
	"AWS::DynamoDB::Table":                     "dynamodb:{region}:{account}:table/{name}",
	"AWS::EC2::CustomerGateway":                "ec2:{region}:{account}:customer-gateway/{name}",
	"AWS::EC2::DHCPOptions":                    "ec2:{region}:{account}:dhcp-options/{name}",
	"AWS::EC2::EIP":                            "ec2:{region}:{account}:elastic-ip/{allocation_id}",
	"AWS::EC2::Instance":                       "ec2:{region}:{account}:instance/{name}",
	"AWS::EC2::InternetGateway":                "ec2:{region}:{account}:internet-gateway/{name}",
	"AWS::EC2::KeyPair":                        "ec2:{region}:{account}:key-pair/{name}",
	"AWS::EC2::LaunchTemplate":                 "ec2:{region}:{account}:launch-template/{name}",
	"AWS::EC2::NatGateway":                     "ec2:{region}:{account}:natgateway/{name}",
	"AWS::EC2::NetworkAcl":                     "ec2:{region}:{account}:network-acl/{name}",
	"AWS::EC2::NetworkInterface":               "ec2:{region}:{account}:network-interface/{name}",
	"AWS::EC2::PlacementGroup":                 "ec2:{region}:{account}:placement-group/{name}",
	"AWS::EC2::RouteTable":                     "ec2:{region}:{account}:route-table/{name}",
	"AWS::EC2::SecurityGroup":                  "ec2:{region}:{account}:security-group/{group_id}",
	"AWS::EC2::Subnet":                         "ec2:{region}:{account}:subnet/{name}",
	"AWS::EC2::VPC":                            "ec2:{region}:{account}:vpc/{name}",
	"AWS::EC2::VPCEndpoint":                    "ec2:{region}:{account}:vpc-endpoint/{name}",
	"AWS::EC2::VPNGateway":                     "ec2:{region}:{account}:vpn-gateway/{name}",
	"AWS::EC2::Volume":                         "ec2:{region}:{account}:volume/{name}",
	"AWS::ECR::Repository":                     "ecr:{region}:{account}:repository/{id}",
	"AWS::ECS::CapacityProvider":               "ecs:{region}:{account}:capacity-provider/{name}",
	"AWS::ECS::Cluster":                        "ecs:{region}:{account}:cluster/{name}",
	"AWS::EFS::FileSystem":                     "elasticfilesystem:{region}:{account}:file-system/{name}",
	"AWS::EKS::Cluster":                        "eks:{region}:{account}:cluster/{name}",
	"AWS::ElastiCache::CacheCluster":           "elasticache:{region}:{account}:cluster:{name}",
	"AWS::ElastiCache::SubnetGroup":            "elasticache:{region}:{account}:subnetgroup:{name}",
	"AWS::Events::Rule":                        "events:{region}:{account}:rule/{id}",
	"AWS::IAM::Group":                          "iam::{account}:group{path}{name}",
	"AWS::IAM::InstanceProfile":                "iam::{account}:instance-profile{path}{name}",
	"AWS::IAM::Role":                           "iam::{account}:role{path}{name}",
	"AWS::IAM::User":                           "iam::{account}:user{path}{name}",
	"AWS::KMS::Key":                            "kms:{region}:{account}:key/{name}",
	"AWS::KMS::ReplicaKey":                     "kms:{region}:{account}:key/{name}",
	"AWS::Lambda::Function":                    "lambda:{region}:{account}:function:{name}",
	"AWS::Logs::LogGroup":                      "logs:{region}:{account}:log-group:{id}",
	"AWS::RDS::DBCluster":                      "rds:{region}:{account}:cluster:{name}",
	"AWS::RDS::DBInstance":                     "rds:{region}:{account}:db:{name}",
	"AWS::RDS::DBParameterGroup":               "rds:{region}:{account}:pg:{name}",
	"AWS::RDS::DBSubnetGroup":                  "rds:{region}:{account}:subgrp:{name}",
	"AWS::RDS::OptionGroup":                    "rds:{region}:{account}:og:{name}",
	"AWS::Redshift::ClusterSubnetGroup":        "redshift:{region}:{account}:subnetgroup:{name}",
	"AWS::ResourceGroups::Group":               "resource-groups:{region}:{account}:group/{name}",
	"AWS::RolesAnywhere::Profile":              "rolesanywhere:{region}:{account}:profile/{name}",
	"AWS::RolesAnywhere::TrustAnchor":          "rolesanywhere:{region}:{account}:trust-anchor/{name}",
	"AWS::Route53::HostedZone":                 "route53:::hostedzone/{name}",
	"AWS::Route53Resolver::FirewallDomainList": "route53resolver:{region}:{account}:firewall-domain-list/{name}",
	"AWS::Route53Resolver::FirewallRuleGroup":  "route53resolver:{region}:{account}:firewall-rule-group/{name}",
	"AWS::Route53Resolver::ResolverEndpoint":   "route53resolver:{region}:{account}:resolver-endpoint/{name}",
	"AWS::Route53Resolver::ResolverRule":       "route53resolver:{region}:{account}:resolver-rule/{name}",
	"AWS::S3::Bucket":                          "s3:::{name}",
	"AWS::S3Express::DirectoryBucket":          "s3express:{region}:{account}:bucket/{name}",
	"AWS::SQS::Queue":                          "sqs:{region}:{account}:{name}",
}

// attributes gives what mappings, policies and scripts read: the properties under their own names, which start with a
// capital, and in small letters what cmpd has worked out or looked up.
func (r resource) attributes(where place) map[string]any {
	all := map[string]any{}
	maps.Copy(all, r.Properties)
	if tags := tagsOf(r.Properties); tags != nil {
		all["tags"] = tags
	}
	if r.ID == "" {
		return all
	}
	all["id"], all["region"] = r.ID, where.region
	maps.Copy(all, r.derived(where))
	maps.Copy(all, r.Details)
	return all
}

// tagsOf gives the tags as an object, whether the type lists them or not.
func tagsOf(p properties) any {
	written := p["Tags"]
	for _, name := range []string{"FileSystemTags", "HostedZoneTags"} {
		if written == nil {
			written = p[name]
		}
	}
	list, isList := written.([]any)
	if !isList {
		return written
	}
	tags := map[string]any{}
	for _, tag := range list {
		if key, ok := jsonval.At(tag, "Key").(string); ok {
			tags[key] = asTagValue(jsonval.At(tag, "Value"))
		}
	}
	return tags
}

// asTagValue makes text of a number or a truth value, as AWS does.
func asTagValue(value any) any {
	if text, ok := scalarText(value); ok {
		return text
	}
	return value
}

// derived gives what follows from the physical id and the properties.
func (r resource) derived(where place) map[string]any {
	_, domain := where.partition()
	name := r.ID[strings.LastIndexAny(r.ID, "/:")+1:]
	found := map[string]any{}
	if known := r.arn(where, name); known != "" {
		found["arn"] = known
	}
	switch r.Type {
	case "AWS::SQS::Queue", "AWS::SNS::Topic":
		found["name"] = name
	case "AWS::ElasticLoadBalancingV2::LoadBalancer", "AWS::ElasticLoadBalancingV2::TargetGroup":
		if parts := strings.Split(r.ID, "/"); len(parts) > 2 { // …/NAME/SUFFIX
			found["name"] = parts[len(parts)-2]
		}
	case "AWS::EKS::Nodegroup":
		found["full_name"] = strings.Replace(r.ID, "/", ":", 1) // Terraform's id
	case "AWS::S3::Bucket":
		found["fqdn"] = r.ID + ".s3." + where.region + "." + domain
	case "AWS::EFS::FileSystem":
		found["fqdn"] = r.ID + ".efs." + where.region + "." + domain
	case "AWS::Route53::HostedZone":
		found["fqdn"] = domainName(r.text("Name"))
	case "AWS::Route53::RecordSet":
		found["fqdn"] = domainName(cmp.Or(r.text("Name"), r.ID))
		found["zone_id"] = strings.TrimPrefix(r.text("HostedZoneId"), "/hostedzone/")
		found["record_id"] = r.recordID()
	}
	return found
}

// arn is empty if a part of it is not known.
func (r resource) arn(where place, name string) string {
	if arn.IsARN(r.ID) {
		return r.ID
	}
	form := arnForms[r.Type]
	for placeholder, value := range map[string]string{
		"{region}": where.region, "{account}": where.account, "{name}": name, "{path}": cmp.Or(r.text("Path"), "/"),
		"{id}":            strings.ReplaceAll(r.ID, "|", "/"), // a rule on a bus of its own is BUS|NAME
		"{group_id}":      cmp.Or(jsonval.Text(r.Details["group_id"]), r.ID),
		"{allocation_id}": jsonval.Text(r.Details["allocation_id"]),
	} {
		if form == "" || value == "" && strings.Contains(form, placeholder) {
			return ""
		}
		form = strings.ReplaceAll(form, placeholder, value)
	}
	partition, _ := where.partition()
	return "arn:" + partition + ":" + form
}

// recordID is Terraform's id for a record. The physical id is only the name, which records of other types share.
func (r resource) recordID() string {
	zone := cmp.Or(strings.TrimPrefix(r.text("HostedZoneId"), "/hostedzone/"), domainName(r.text("HostedZoneName")))
	id := zone + "_" + domainName(cmp.Or(r.text("Name"), r.ID)) + "_" + r.text("Type")
	if set := r.text("SetIdentifier"); set != "" {
		id += "_" + set
	}
	return id
}

func domainName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// text gives a property that is known and no secret; empty otherwise.
func (r resource) text(property string) string {
	text, _ := scalarText(r.Properties[property])
	return text
}

func scalarText(value any) (text string, ok bool) {
	switch value.(type) {
	case string, bool, json.Number:
		return jsonval.Text(value), true
	}
	return "", false
}

// attributeSources has the attribute that holds each result of Fn::GetAtt. A result that is not here is taken from the
// property of its name, if there is one.
var attributeSources = map[string]string{
	"Arn": "arn", "AutoScalingGroupARN": "arn", "DBClusterArn": "arn", "DBInstanceArn": "arn", "LoadBalancerArn": "arn",
	"TargetGroupArn": "arn", "TopicArn": "arn",
	"AllocationId": "allocation_id", "AvailabilityZone": "availability_zone", "GroupId": "group_id",
	"KeyPairId": "key_pair_id", "PrivateIp": "private_ip", "PrimaryPrivateIpAddress": "private_ip",
	"PublicIp": "public_ip", "VpcId": "vpc_id",
	"DNSName": "fqdn", "Endpoint.Address": "fqdn", "Endpoint.Port": "port", "RegionalDomainName": "fqdn",
	"LoadBalancerName": "name", "QueueName": "name", "TargetGroupName": "name", "TopicName": "name",
}

// getAttribute gives what Fn::GetAtt does, or for an empty name what Ref does; nil if it is not known.
func (r resource) getAttribute(name string, where place) any {
	all := r.attributes(where)
	switch own := r.Type[strings.LastIndex(r.Type, ":")+1:]; {
	case name == "":
		return all["id"]
	case isCustom(r.Type):
		return nil
	case name == "Arn" && own == "LogGroup" && all["arn"] != nil:
		return jsonval.Text(all["arn"]) + ":*"
	case all[attributeSources[name]] != nil:
		return all[attributeSources[name]]
	case strings.HasPrefix(r.Type, "AWS::EC2::") && (name == "Id" || strings.EqualFold(name, own+"Id")),
		name == "GroupId" && strings.HasPrefix(r.ID, "sg-"), name == "QueueUrl" && own == "Queue",
		name == "Id" && own == "HostedZone", name == "FileSystemId" && own == "FileSystem":
		return all["id"]
	}
	return r.Properties[name]
}

// sizedElsewhere has the properties that quotas read, and that AWS takes from a launch template or a snapshot where
// they are left out. A plan shows them as not known, so that they don't count as nothing.
var sizedElsewhere = map[string]string{"AWS::EC2::Instance": "InstanceType", "AWS::EC2::Volume": "Size"}

// plannedAttributes is attributes for a resource that is yet to be made.
func (r resource) plannedAttributes(where place) map[string]any {
	r.ID = ""
	all := r.attributes(where)
	all["id"] = driver.Pending{}
	if property := sizedElsewhere[r.Type]; property != "" && all[property] == nil {
		all[property] = driver.Pending{}
	}
	return all
}
