"""Makes a resource of each type that a scan lists in moto, and writes their ids or names into a file."""
import io
import json
import sys
import zipfile

import boto3

TAGS = [{"Key": "team", "Value": "a & b"}]
TAG_MAP = {"team": "a & b"}


def tagged(kind):
    return [{"ResourceType": kind, "Tags": TAGS}]


def named(kind, name):
    return [{"ResourceType": kind, "Tags": [{"Key": "Name", "Value": name}, *TAGS]}]


ec2 = boto3.client("ec2")
vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16", TagSpecifications=named("vpc", "Shop VPC"))["Vpc"]["VpcId"]
subnets = [
    ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.9.{i}.0/24", AvailabilityZone="eu-west-1" + zone,
                      TagSpecifications=named("subnet", "front"))["Subnet"]["SubnetId"]
    for i, zone in enumerate("ab")
]
group = ec2.create_security_group(GroupName="web", Description="Lets ${them} in", VpcId=vpc,
                                  TagSpecifications=tagged("security-group"))["GroupId"]
ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=443, ToPort=443, CidrIp="10.0.0.0/8")
gateway = ec2.create_internet_gateway(
    TagSpecifications=tagged("internet-gateway"))["InternetGateway"]["InternetGatewayId"]
ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
address = ec2.allocate_address(Domain="vpc", TagSpecifications=tagged("elastic-ip"))["AllocationId"]
nat = ec2.create_nat_gateway(SubnetId=subnets[0], AllocationId=address, TagSpecifications=tagged("natgateway"),
                             ConnectivityType="public")["NatGateway"]["NatGatewayId"]
image = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
instance = ec2.run_instances(ImageId=image, InstanceType="t3.micro", MinCount=1, MaxCount=1, SubnetId=subnets[0],
                             SecurityGroupIds=[group], UserData="#!/bin/sh\nexport TOKEN=canary-in-user-data\n",
                             TagSpecifications=named("instance", "web-1"))["Instances"][0]["InstanceId"]
volume = ec2.create_volume(AvailabilityZone="eu-west-1a", Size=20, VolumeType="gp3",
                           TagSpecifications=tagged("volume"))["VolumeId"]
boto3.client("elbv2").create_load_balancer(Name="shop", Subnets=subnets, SecurityGroups=[group], Tags=TAGS)
boto3.client("s3").create_bucket(Bucket="shop-assets", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
boto3.client("s3").put_bucket_tagging(Bucket="shop-assets", Tagging={"TagSet": TAGS})
boto3.client("rds").create_db_instance(
    DBInstanceIdentifier="shop-db", DBInstanceClass="db.t3.micro", Engine="postgres", AllocatedStorage=20,
    MasterUsername="shop", MasterUserPassword="canary-of-the-database", VpcSecurityGroupIds=[group], MultiAZ=True,
    Tags=TAGS)
boto3.client("rds").create_db_cluster(
    DBClusterIdentifier="shop-cluster", Engine="aurora-postgresql", MasterUsername="shop",
    MasterUserPassword="canary-of-the-database", Tags=TAGS)
boto3.client("dynamodb").create_table(
    TableName="carts", BillingMode="PAY_PER_REQUEST", KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}], Tags=TAGS)
queue = boto3.client("sqs").create_queue(QueueName="jobs", tags=TAG_MAP)["QueueUrl"]
boto3.client("sns").create_topic(Name="alerts", Tags=TAGS)
trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
role = boto3.client("iam").create_role(
    RoleName="resize", AssumeRolePolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [trust]}),
    Tags=TAGS)
code = io.BytesIO()
with zipfile.ZipFile(code, "w") as archive:
    archive.writestr("main.py", "def handle(event, context): pass\n")
boto3.client("lambda").create_function(
    FunctionName="resize", Runtime="python3.12", Handler="main.handle", Role=role["Role"]["Arn"],
    Code={"ZipFile": code.getvalue()}, Tags=TAG_MAP, VpcConfig={"SubnetIds": subnets[:1], "SecurityGroupIds": [group]},
    Environment={"Variables": {"QUEUE": queue, "API_TOKEN": "canary-of-the-function"}})

with open(sys.argv[1], "w") as made:
    print(vpc, *subnets, group, gateway, address, nat, instance, volume, file=made)
    print("shop shop-assets shop-db shop-cluster carts jobs alerts resize", file=made)
