"""Makes one resource of each type that a scan lists, and some that it must leave out, in moto's eu-west-1."""
import io
import zipfile

import boto3

TAGS = [{"Key": "team", "Value": "a & b"}]
TAG_MAP = {"team": "a & b"}
SECRET = "canary-in-the-cloud"


def tagged(kind):
    return [{"ResourceType": kind, "Tags": TAGS}]


ec2 = boto3.client("ec2")
vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16", TagSpecifications=tagged("vpc"))["Vpc"]["VpcId"]
subnets = [
    ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.9.{i}.0/24", AvailabilityZone="eu-west-1" + zone,
                      TagSpecifications=tagged("subnet") if i == 0 else [])["Subnet"]["SubnetId"]
    for i, zone in enumerate("ab")
]
group = ec2.create_security_group(GroupName="web", Description="Web", VpcId=vpc,
                                  TagSpecifications=tagged("security-group"))["GroupId"]
gateway = ec2.create_internet_gateway(TagSpecifications=tagged("internet-gateway"))["InternetGateway"]
ec2.attach_internet_gateway(InternetGatewayId=gateway["InternetGatewayId"], VpcId=vpc)
address = ec2.allocate_address(Domain="vpc", TagSpecifications=tagged("elastic-ip"))["AllocationId"]
ec2.create_nat_gateway(SubnetId=subnets[0], AllocationId=address, TagSpecifications=tagged("natgateway"))
ended = ec2.create_nat_gateway(SubnetId=subnets[0], ConnectivityType="private", TagSpecifications=tagged("natgateway"))
ec2.delete_nat_gateway(NatGatewayId=ended["NatGateway"]["NatGatewayId"])
machines = ec2.run_instances(ImageId="ami-12345678", InstanceType="t3.micro", MinCount=2, MaxCount=2, UserData=SECRET,
                             SubnetId=subnets[0], SecurityGroupIds=[group], TagSpecifications=tagged("instance"))
ec2.terminate_instances(InstanceIds=[machines["Instances"][1]["InstanceId"]])
ec2.create_volume(AvailabilityZone="eu-west-1a", Size=20, VolumeType="gp3", TagSpecifications=tagged("volume"))

role = None
for name, tags in [("first", TAGS), ("second", [])]:
    boto3.client("elbv2").create_load_balancer(Name=name, Subnets=subnets, SecurityGroups=[group],
                                               **({"Tags": tags} if tags else {}))
    rds = boto3.client("rds")
    rds.create_db_instance(DBInstanceIdentifier=name, DBInstanceClass="db.t3.micro", Engine="postgres", MultiAZ=True,
                           AllocatedStorage=30, MasterUsername="root", MasterUserPassword=SECRET,
                           VpcSecurityGroupIds=[group], Tags=tags)
    rds.create_db_cluster(DBClusterIdentifier=name, Engine="aurora-postgresql", MasterUsername="root",
                          MasterUserPassword=SECRET, Tags=tags)
    boto3.client("dynamodb").create_table(
        TableName=name, KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}], BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}], Tags=tags)
    boto3.client("sqs").create_queue(QueueName=name, tags=TAG_MAP if tags else {})
    boto3.client("sns").create_topic(Name=name, Tags=tags)
    role = boto3.client("iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}", Tags=tags)["Role"]["Arn"]
    boto3.client("s3").create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
rds.create_db_instance(DBInstanceIdentifier="member", DBInstanceClass="db.r6g.large", Engine="aurora-postgresql",
                       DBClusterIdentifier="first")
rds.create_db_cluster(DBClusterIdentifier="graph", Engine="neptune")
boto3.client("s3").put_bucket_tagging(Bucket="first", Tagging={"TagSet": TAGS})
boto3.client("s3", region_name="us-east-1").create_bucket(Bucket="elsewhere")

code = io.BytesIO()
with zipfile.ZipFile(code, "w") as archive:
    archive.writestr("main.py", "")
boto3.client("lambda").create_function(
    FunctionName="first", Runtime="python3.12", Handler="main.run", Role=role, Code={"ZipFile": code.getvalue()},
    Environment={"Variables": {"PASSWORD": SECRET}}, Tags=TAG_MAP,
    VpcConfig={"SubnetIds": subnets[:1], "SecurityGroupIds": [group]})
