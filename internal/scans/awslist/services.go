package awslist

import (
	"path"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/scans/listing"
)

var (
	loadBalancing = awsapi.Service{
		Name: "elasticloadbalancing", Setting: "ELASTIC_LOAD_BALANCING_V2", Version: "2015-12-01",
	}
	rds      = awsapi.Service{Name: "rds", Setting: "RDS", Version: "2014-10-31"}
	sns      = awsapi.Service{Name: "sns", Setting: "SNS", Version: "2010-03-31"}
	iam      = awsapi.Service{Name: "iam", Setting: "IAM", Version: "2010-05-08"}
	dynamoDB = awsapi.Service{Name: "dynamodb", Setting: "DYNAMODB", Target: "DynamoDB_20120810"}
	sqs      = awsapi.Service{Name: "sqs", Setting: "SQS", Target: "AmazonSQS"}
	lambda   = awsapi.Service{Name: "lambda", Setting: "LAMBDA"}
)

var serviceKinds = []kind{loadBalancers, databases, clusters, tables, queues, topics, functions, roles}

var loadBalancers = kind{
	Type: listing.Type{Name: "aws_lb", Aliases: []string{"aws_alb", "AWS::ElasticLoadBalancingV2::LoadBalancer"}},
	list: call{
		service: loadBalancing, action: "DescribeLoadBalancers",
		nextPage: "DescribeLoadBalancersResult/NextMarker", pageArgument: "Marker",
	},
	items: "DescribeLoadBalancersResult/LoadBalancers/member",
	fields: fields{
		"id": text("LoadBalancerArn"), "arn": text("LoadBalancerArn"), "name": text("LoadBalancerName"),
		"dns_name": text("DNSName"), "load_balancer_type": text("Type"), "vpc_id": text("VpcId"),
		"subnets": texts("AvailabilityZones/member/SubnetId"), "security_groups": texts("SecurityGroups/member"),
	},
	details: []detail{{
		call: call{service: loadBalancing, action: "DescribeTags"}, argument: "ResourceArns.member.1", attribute: "arn",
		fields: fields{"tags": tags("DescribeTagsResult/TagDescriptions/member/Tags/member", "Key", "Value")},
		gone:   []string{"LoadBalancerNotFound"},
	}},
}

// notRDS are the engines of DocumentDB and Neptune, which RDS lists too, and which the provider has other types for.
var notRDS = map[string][]string{"Engine": {"docdb", "neptune"}}

const clusterMemberType = "aws_rds_cluster_instance"

// databases has the members of clusters too, since CloudFormation has one type for both.
var databases = kind{
	Type: listing.Type{Name: "aws_db_instance", Aliases: []string{clusterMemberType, "AWS::RDS::DBInstance"}},
	list: call{
		service: rds, action: "DescribeDBInstances",
		nextPage: "DescribeDBInstancesResult/Marker", pageArgument: "Marker",
	},
	items: "DescribeDBInstancesResult/DBInstances/DBInstance", leftOut: notRDS, finish: finishDatabase,
	fields: fields{
		"id": text("DBInstanceIdentifier"), "identifier": text("DBInstanceIdentifier"), "arn": text("DBInstanceArn"),
		"resource_id": text("DbiResourceId"), "cluster_identifier": text("DBClusterIdentifier"),
		"engine": text("Engine"), "engine_version_actual": text("EngineVersion"), "status": text("DBInstanceStatus"),
		"instance_class": text("DBInstanceClass"), "license_model": text("LicenseModel"), "multi_az": flag("MultiAZ"),
		"allocated_storage": number("AllocatedStorage"), "storage_type": text("StorageType"),
		"storage_encrypted": flag("StorageEncrypted"), "kms_key_id": text("KmsKeyId"),
		"availability_zone": text("AvailabilityZone"), "db_subnet_group_name": text("DBSubnetGroup/DBSubnetGroupName"),
		"parameter_group_name": text("DBParameterGroups/DBParameterGroup/DBParameterGroupName"),
		"address":              text("Endpoint/Address"), "port": number("Endpoint/Port"),
		"vpc_security_group_ids": texts("VpcSecurityGroups/VpcSecurityGroupMembership/VpcSecurityGroupId"),
		"tags":                   tags("TagList/Tag", "Key", "Value"),
	},
}

// finishDatabase leaves the name as what it is imported by. In a state, only a cluster's member has that as its id.
func finishDatabase(_ *client, r *driver.Resource) {
	switch a := attributes(r.Attributes); {
	case a.text("cluster_identifier") != "":
		r.Type, a["endpoint"] = clusterMemberType, a["address"]
	case a.text("resource_id") != "":
		a["id"] = a["resource_id"]
	}
}

var clusters = kind{
	Type: listing.Type{Name: "aws_rds_cluster", Aliases: []string{"AWS::RDS::DBCluster"}},
	list: call{
		service: rds, action: "DescribeDBClusters", nextPage: "DescribeDBClustersResult/Marker", pageArgument: "Marker",
	},
	items: "DescribeDBClustersResult/DBClusters/DBCluster", leftOut: notRDS,
	fields: fields{
		"id": text("DBClusterIdentifier"), "cluster_identifier": text("DBClusterIdentifier"),
		"arn": text("DBClusterArn"), "engine": text("Engine"), "engine_version_actual": text("EngineVersion"),
		"endpoint": text("Endpoint"), "port": number("Port"), "db_subnet_group_name": text("DBSubnetGroup"),
		"storage_encrypted": flag("StorageEncrypted"), "kms_key_id": text("KmsKeyId"),
		"vpc_security_group_ids": texts("VpcSecurityGroups/VpcSecurityGroupMembership/VpcSecurityGroupId"),
		"tags":                   tags("TagList/Tag", "Key", "Value"),
	},
}

var notFound = []string{"ResourceNotFoundException"}

var tables = kind{
	Type: listing.Type{Name: "aws_dynamodb_table", Aliases: []string{"AWS::DynamoDB::Table"}},
	list: call{
		service: dynamoDB, action: "ListTables",
		nextPage: "LastEvaluatedTableName", pageArgument: "ExclusiveStartTableName",
	},
	items: "TableNames", fields: fields{"id": text(""), "name": text("")},
	details: []detail{
		{
			call: call{service: dynamoDB, action: "DescribeTable"}, argument: "TableName", attribute: "name",
			gone: notFound,
			fields: fields{
				"arn": text("Table/TableArn"),
				"server_side_encryption": blocks("Table/SSEDescription", fields{
					"kms_key_arn": text("KMSMasterKeyArn"),
				}),
			},
		},
		{
			call: call{
				service: dynamoDB, action: "ListTagsOfResource", nextPage: "NextToken", pageArgument: "NextToken",
			},
			// A table that is still being made is not found here.
			argument: "ResourceArn", attribute: "arn", notYet: notFound,
			fields: fields{"tags": tags("Tags", "Key", "Value")},
		},
	},
}

var noQueue = []string{"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}

var queues = kind{
	Type: listing.Type{Name: "aws_sqs_queue", Aliases: []string{"AWS::SQS::Queue"}},
	// Without MaxResults, SQS stops at 1,000 queues and gives no token.
	list: call{
		service: sqs, action: "ListQueues", arguments: map[string]any{"MaxResults": 1000},
		nextPage: "NextToken", pageArgument: "NextToken",
	},
	items: "QueueUrls", fields: fields{"id": text(""), "url": text("")}, finish: finishQueue,
	details: []detail{
		{
			call: call{
				service: sqs, action: "GetQueueAttributes",
				arguments: map[string]any{"AttributeNames": []string{"All"}},
			},
			argument: "QueueUrl", attribute: "url", gone: noQueue,
			fields: fields{"arn": text("Attributes/QueueArn"), "kms_master_key_id": text("Attributes/KmsMasterKeyId")},
		},
		{
			call: call{service: sqs, action: "ListQueueTags"}, argument: "QueueUrl", attribute: "url", gone: noQueue,
			fields: fields{"tags": tagsIn("Tags")},
		},
	},
}

// finishQueue gives the public URL to import it by. SQS lists a queue under the host that was called, and the provider
// reads no other.
func finishQueue(c *client, r *driver.Resource) {
	owner, name := path.Base(path.Dir(r.ID)), path.Base(r.ID)
	_, domain := c.route.Partition()
	r.Attributes["name"], r.ID = name, "https://sqs."+c.route.Region+"."+domain+"/"+owner+"/"+name
}

var topics = kind{
	Type:  listing.Type{Name: "aws_sns_topic", Aliases: []string{"AWS::SNS::Topic"}},
	list:  call{service: sns, action: "ListTopics", nextPage: "ListTopicsResult/NextToken", pageArgument: "NextToken"},
	items: "ListTopicsResult/Topics/member", fields: fields{"id": text("TopicArn"), "arn": text("TopicArn")},
	finish: func(_ *client, r *driver.Resource) { r.Attributes["name"] = r.ID[strings.LastIndex(r.ID, ":")+1:] },
	details: []detail{{
		call: call{service: sns, action: "ListTagsForResource"}, argument: "ResourceArn", attribute: "arn",
		fields: fields{"tags": tags("ListTagsForResourceResult/Tags/member", "Key", "Value")},
		gone:   []string{"ResourceNotFound"},
	}},
}

var functions = kind{
	Type: listing.Type{Name: "aws_lambda_function", Aliases: []string{"AWS::Lambda::Function"}},
	list: call{
		service: lambda, action: "ListFunctions", path: "/2015-03-31/functions",
		nextPage: "NextMarker", pageArgument: "Marker",
	},
	items: "Functions",
	fields: fields{
		"id": text("FunctionName"), "function_name": text("FunctionName"), "arn": text("FunctionArn"),
		"runtime": text("Runtime"), "memory_size": number("MemorySize"), "role": text("Role"),
		"kms_key_arn":    text("KMSKeyArn"),
		"logging_config": blocks("LoggingConfig", fields{"log_group": text("LogGroup")}),
		"vpc_config": blocks("VpcConfig", fields{
			"subnet_ids": texts("SubnetIds"), "security_group_ids": texts("SecurityGroupIds"),
		}),
	},
	details: []detail{{
		call:     call{service: lambda, action: "ListTags", path: "/2017-03-31/tags/{Resource}"},
		argument: "Resource", attribute: "arn", fields: fields{"tags": tagsIn("Tags")}, gone: notFound,
	}},
}

var roles = kind{
	Type:  listing.Type{Name: "aws_iam_role", Global: true, Aliases: []string{"AWS::IAM::Role"}},
	list:  call{service: iam, action: "ListRoles", nextPage: "ListRolesResult/Marker", pageArgument: "Marker"},
	items: "ListRolesResult/Roles/member",
	fields: fields{
		"id": text("RoleName"), "name": text("RoleName"), "arn": text("Arn"), "path": text("Path"),
		"description": text("Description"),
	},
	details: []detail{{
		call: call{
			service: iam, action: "ListRoleTags", nextPage: "ListRoleTagsResult/Marker", pageArgument: "Marker",
		},
		argument: "RoleName", attribute: "name", gone: []string{"NoSuchEntity"},
		fields: fields{"tags": tags("ListRoleTagsResult/Tags/member", "Key", "Value")},
	}},
}
