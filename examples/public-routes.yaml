AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  A VPC whose public subnet reaches the internet through a gateway given by name,
  and whose main table is checked for its local route. Deploying again writes nothing.

Parameters:
  Cidr:
    Type: String
    Default: 10.15.0.0/16
  LocalRoute:
    Description: Anything but Cidr gives a warning, since only the VPC can change its local route.
    Type: String
    Default: 10.15.0.0/16
  Revision:
    Description: Change this to have every route verified again.
    Type: String
    Default: '1'

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: !Ref Cidr

  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: !Select [0, !Cidr [!Ref Cidr, 1, 8]]

  Gateway:
    Type: AWS::EC2::InternetGateway
    Properties:
      Tags: [{Key: Name, Value: !Sub '${AWS::StackName}-gateway'}]

  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties:
      VpcId: !Ref Vpc
      InternetGatewayId: !Ref Gateway

  Public:
    Type: Custom::BelayRouteTable
    # A name is no reference, so CloudFormation has to be told the order.
    DependsOn: GatewayAttachment
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      RouteTable: public
      Vpc: !Ref Vpc
      CreateIfMissing: true
      Routes:
        - {Destination: !Ref LocalRoute, Target: local}
        - {Destination: 0.0.0.0/0, Target: !Sub '${AWS::StackName}-gateway'}
      Subnets: [!Ref Subnet]
      Revision: !Ref Revision

  Main:
    Type: Custom::BelayRouteTable
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      RouteTable: main
      Vpc: !Ref Vpc
      Mode: verify
      Routes:
        - {Destination: !Ref Cidr, Target: local}

Outputs:
  PublicTable:
    Value: !GetAtt Public.ResourceId
  MainTable:
    Value: !GetAtt Main.ResourceId
  Gateway:
    Value: !Ref Gateway
  Subnet:
    Value: !Ref Subnet
  Warnings:
    # An output cannot be empty.
    Value: !Sub '[${Public.Warnings}]'
