AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  Creates a Classic load balancer from subnet and security group names, in this
  Region or another, and puts running instances behind it. It goes with the stack.

Parameters:
  Region:
    Description: Where the network and the instances are. It need not be the stack's Region.
    Type: String
    Default: us-east-1
  Name:
    Description: The load balancer's name. One that exists already is adopted, and never changed.
    Type: String
    Default: web
  Vpc:
    Description: The VPC's id or Name tag.
    Type: String
  Subnets:
    Description: Ids or Name tags, one for each zone.
    Type: CommaDelimitedList
  SecurityGroups:
    Description: Ids or names.
    Type: CommaDelimitedList
  Instances:
    Description: Instance ids or Name tags.
    Type: CommaDelimitedList
  HealthPath:
    Type: String
    Default: /
  Draining:
    Description: How long an instance that leaves may finish its requests.
    Type: String
    Default: 1m

Resources:
  Front:
    Type: Custom::BelayLoadBalancer
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      Region: !Ref Region
      Name: !Ref Name
      CreateIfMissing: true
      Scheme: internal
      Vpc: !Ref Vpc
      Subnets: !Ref Subnets
      SecurityGroups: !Ref SecurityGroups
      Listeners:
        - {Protocol: HTTP, LoadBalancerPort: 80, InstancePort: 80}
      HealthCheck: {Target: !Sub 'HTTP:80${HealthPath}', Interval: 10, HealthyThreshold: 2}
      ConnectionDraining: !Ref Draining
      Tags: {stack: !Ref AWS::StackName}

  Servers:
    Type: Custom::BelayTargets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      Region: !Ref Region
      LoadBalancer: !GetAtt Front.ResourceId
      Targets: !Ref Instances

Outputs:
  LoadBalancer:
    Value: !GetAtt Front.ResourceId
  DNSName:
    Value: !GetAtt Front.DNSName
