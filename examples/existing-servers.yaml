AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  Puts running instances behind a Classic load balancer and a target group, all
  made elsewhere. The stack completes once every instance is healthy in both.

Parameters:
  Instances:
    Description: Instance ids or Name tags.
    Type: CommaDelimitedList
  LoadBalancer:
    Description: A Classic load balancer's name.
    Type: String
  TargetGroup:
    Description: A target group's name or ARN.
    Type: String
  Timeout:
    Description: How long the instances may take to turn healthy.
    Type: String
    Default: 10m

Resources:
  Classic:
    Type: Custom::BelayTargets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      LoadBalancer: !Ref LoadBalancer
      Targets: !Ref Instances
      Timeout: !Ref Timeout

  Group:
    Type: Custom::BelayTargets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      TargetGroup: !Ref TargetGroup
      Targets: !Ref Instances
      Timeout: !Ref Timeout

Outputs:
  LoadBalancer:
    Value: !GetAtt Classic.ResourceId
  TargetGroup:
    Value: !GetAtt Group.ResourceId
