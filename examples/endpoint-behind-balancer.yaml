AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  A private API Gateway endpoint behind a Network Load Balancer. The target group
  follows the endpoint's addresses, which CloudFormation does not expose.

Parameters:
  Vpc:
    Description: A VPC's id.
    Type: String
  Subnets:
    Description: The ids of the subnets for the load balancer and the endpoint.
    Type: CommaDelimitedList
  SecurityGroup:
    Description: The id of a security group that admits port 443 from the VPC.
    Type: String

Resources:
  Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      VpcEndpointType: Interface
      ServiceName: !Sub com.amazonaws.${AWS::Region}.execute-api
      VpcId: !Ref Vpc
      SubnetIds: !Ref Subnets
      SecurityGroupIds: [!Ref SecurityGroup]

  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Properties:
      Type: network
      Scheme: internal
      Subnets: !Ref Subnets

  TargetGroup:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties:
      VpcId: !Ref Vpc
      TargetType: ip
      Protocol: TCP
      Port: 443
      TargetGroupAttributes:
        - Key: deregistration_delay.timeout_seconds
          Value: '10'

  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Properties:
      LoadBalancerArn: !Ref Balancer
      Protocol: TCP
      Port: 443
      DefaultActions:
        - Type: forward
          TargetGroupArn: !Ref TargetGroup

  # A target group checks health only once a listener uses it.
  Targets:
    Type: Custom::BelayTargets
    DependsOn: Listener
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      TargetGroup: !Ref TargetGroup
      Targets:
        - VpcEndpoint: !Ref Endpoint

Outputs:
  TargetGroup:
    Value: !Ref TargetGroup
  DNSName:
    Value: !GetAtt Balancer.DNSName
