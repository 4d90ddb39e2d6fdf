AWSTemplateFormatVersion: "2010-09-09"
Description: A job queue, with a dead-letter queue and a bucket for results.

Metadata:
  AWS::CloudFormation::Interface:
    ParameterGroups:
      - Label: {default: Queue}
        Parameters: [Name, Stage]
      - Label: {default: Delivery}
        Parameters: [Timeout, Attempts]
    ParameterLabels:
      Name: {default: Queue name}
      Timeout: {default: Seconds for a job}

Parameters:
  Name:
    Type: String
    MinLength: 3
    MaxLength: 40
    AllowedPattern: "[a-z][a-z0-9-]*"
    ConstraintDescription: The name has 3 to 40 small letters, digits and hyphens, and starts with a letter.
  Stage:
    Type: String
    AllowedValues: [dev, test, prod]
    Default: dev
  Timeout:
    Type: Number
    Description: A job that is not done by then goes to another consumer.
    MinValue: 1
    MaxValue: 43200
    Default: 30
  Attempts:
    Type: Number
    Description: How often a job is tried before it goes to the dead-letter queue.
    MinValue: 1
    MaxValue: 100
    Default: 5

Resources:
  Failed:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-${Stage}-failed
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-${Stage}
      VisibilityTimeout: !Ref Timeout
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt Failed.Arn
        maxReceiveCount: !Ref Attempts
      Tags:
        - {Key: stage, Value: !Ref Stage}
  Results:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Tags:
        - {Key: stage, Value: !Ref Stage}

Outputs:
  QueueArn:
    Value: !GetAtt Jobs.Arn
  Bucket:
    Value: !Ref Results
