AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  Two existing servers in one zone that must not share hardware. Each is drained,
  restarted in a spread placement group and seen healthy before the next is
  touched. Needs EnablePlacement.

Parameters:
  Instances:
    Description: The servers' ids or Name tags.
    Type: CommaDelimitedList
  TargetGroup:
    Description: The name or ARN of the target group that they serve.
    Type: String

Resources:
  Targets:
    Type: Custom::BelayTargets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      TargetGroup: !Ref TargetGroup
      Targets: !Ref Instances

  # Belay drains from the load balancers that it knows, so Targets comes first.
  Apart:
    Type: Custom::BelayAntiAffinity
    DependsOn: Targets
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      Instances: !Ref Instances
      AllowStop: true

Outputs:
  PlacementGroup:
    Value: !GetAtt Apart.ResourceId
