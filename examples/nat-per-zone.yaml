AWSTemplateFormatVersion: '2010-09-09'
Description: >-
  A NAT instance in each of two zones. Each gets its zone's default route once it
  is ready, and the route that was there before returns when the stack is
  deleted. To change the image without a gap, start an instance refresh that
  launches before it terminates. Needs EnableRoutes.

Parameters:
  PublicSubnetA:
    Description: The id of the first zone's public subnet.
    Type: String
  PrivateTableA:
    Description: The id or Name tag of the first zone's private route table.
    Type: String
  PublicSubnetB:
    Description: The id of the second zone's public subnet.
    Type: String
  PrivateTableB:
    Description: The id or Name tag of the second zone's private route table.
    Type: String
  SecurityGroup:
    Description: The id of a security group that admits the private subnets.
    Type: String
  Image:
    Description: An Amazon Linux 2023 AMI for x86.
    Type: AWS::EC2::Image::Id

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: ec2.amazonaws.com
      Policies:
        - PolicyName: ReportReadiness
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/aws:cloudformation:stack-id: !Ref AWS::StackId
                  ForAllValues:StringEquals:
                    aws:TagKeys: [nat-ready]

  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref Role]

  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref Image
        InstanceType: t3.micro
        IamInstanceProfile:
          Arn: !GetAtt Profile.Arn
        NetworkInterfaces:
          - DeviceIndex: 0
            AssociatePublicIpAddress: true
            Groups: [!Ref SecurityGroup]
        UserData:
          Fn::Base64: !Sub |
            #!/bin/bash
            configure() {
              dnf install -y iptables-services &&
                echo net.ipv4.ip_forward=1 > /etc/sysctl.d/nat.conf && sysctl --system &&
                systemctl enable --now iptables &&
                iptables -t nat -A POSTROUTING -o "$(ip route show default | cut -d' ' -f5)" -j MASQUERADE &&
                iptables -F FORWARD && service iptables save
            }
            configure && word=ok || word='NAT set-up failed'
            aws ec2 create-tags --region ${AWS::Region} --resources "$(cloud-init query instance_id)" --tags "Key=nat-ready,Value=$word"

  RuleA:
    Type: Custom::BelayLaunchRule
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      Match:
        Stack: !Ref AWS::StackName
        LogicalId: GroupA
      Attach:
        - RouteTable: !Ref PrivateTableA
          Destination: 0.0.0.0/0
          DisableSourceDestCheck: true
          OnConflict: replace
      ReadyTag: nat-ready
      LaunchHook: join
      TerminateHook: leave

  GroupA:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: RuleA
    Properties:
      MinSize: 1
      MaxSize: 2
      VPCZoneIdentifier: [!Ref PublicSubnetA]
      LaunchTemplate:
        LaunchTemplateId: !Ref Template
        Version: !GetAtt Template.LatestVersionNumber
      LifecycleHookSpecificationList:
        - LifecycleHookName: join
          LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
        - LifecycleHookName: leave
          LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING

  RuleB:
    Type: Custom::BelayLaunchRule
    Properties:
      ServiceToken: !ImportValue BelayServiceToken
      Match:
        Stack: !Ref AWS::StackName
        LogicalId: GroupB
      Attach:
        - RouteTable: !Ref PrivateTableB
          Destination: 0.0.0.0/0
          DisableSourceDestCheck: true
          OnConflict: replace
      ReadyTag: nat-ready
      LaunchHook: join
      TerminateHook: leave

  GroupB:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: RuleB
    Properties:
      MinSize: 1
      MaxSize: 2
      VPCZoneIdentifier: [!Ref PublicSubnetB]
      LaunchTemplate:
        LaunchTemplateId: !Ref Template
        Version: !GetAtt Template.LatestVersionNumber
      LifecycleHookSpecificationList:
        - LifecycleHookName: join
          LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
        - LifecycleHookName: leave
          LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING

Outputs:
  GroupA:
    Value: !Ref GroupA
  GroupB:
    Value: !Ref GroupB
