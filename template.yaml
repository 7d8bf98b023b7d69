AWSTemplateFormatVersion: '2010-09-09'
Transform: AWS::Serverless-2016-10-31
Description: Belay attaches AWS resources to each other, and answers once it has seen them work.

Parameters:
  EnableRoutes:
    Description: Let Belay change routes, route tables and their subnets.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  EnableHandover:
    Description: Let Belay move volumes, interfaces and addresses, and stop instances where AllowStop is set.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  EnablePlacement:
    Description: Let Belay move instances into spread placement groups, and stop them where AllowStop is set.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  EnableLoadBalancerCreation:
    Description: Let Belay create, change and delete Classic load balancers of its own.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  RequiredTag:
    Description: If set, as key or key=value, Belay changes only parents that carry this tag, and stops only instances that do.
    Type: String
    # The text goes into a policy, so it may hold no quote, wildcard or policy variable.
    AllowedPattern: ^(|([\w .:/@+-]|[^\x00-\x7F]){1,128}(=([\w .:/@+-]|[^\x00-\x7F])*){0,5})$
    MaxLength: 385
    ConstraintDescription: 'must be key or key=value, in letters, digits, spaces and _ . : / @ + -, with at most four = in the value'
    Default: ''
  AlarmTopic:
    Description: Where alarms go. An SNS topic's ARN, "create" for a new topic, or empty for nowhere.
    Type: String
    AllowedPattern: ^(|create|arn:[a-z-]+:sns:.+)$
    ConstraintDescription: must be an SNS topic's ARN, "create" or empty
    Default: ''
  EnableDashboard:
    Description: Add the CloudWatch dashboard belay-REGION.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  ReuseLedger:
    Description: Use the table belay-ledger that an earlier install left behind. Keep it true from then on.
    Type: String
    AllowedValues: ['true', 'false']
    Default: 'false'
  LogRetentionDays:
    Description: How long the functions' logs are kept.
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Default: 30
  Architecture:
    Description: The processor that the functions were built for.
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64

Conditions:
  Routes: !Equals [!Ref EnableRoutes, 'true']
  Handover: !Equals [!Ref EnableHandover, 'true']
  Placement: !Equals [!Ref EnablePlacement, 'true']
  LoadBalancerCreation: !Equals [!Ref EnableLoadBalancerCreation, 'true']
  StopsInstances: !Or [!Equals [!Ref EnableHandover, 'true'], !Equals [!Ref EnablePlacement, 'true']]
  Confined: !Not [!Equals [!Ref RequiredTag, '']]
  WithDashboard: !Equals [!Ref EnableDashboard, 'true']
  NewLedger: !Equals [!Ref ReuseLedger, 'false']
  NewTopic: !Equals [!Ref AlarmTopic, create]
  Notify: !Not [!Equals [!Ref AlarmTopic, '']]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 128
    Timeout: 60
    Environment:
      Variables:
        BELAY_TABLE: !If [NewLedger, !Ref Ledger, belay-ledger]
        # Spelled out, since the state machine refers to a function in turn.
        BELAY_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:belay-parent
        BELAY_ACCOUNT: !Ref AWS::AccountId
        BELAY_REQUIRED_TAG: !Ref RequiredTag
        BELAY_CAPABILITIES: !Join
          - ','
          - - !If [Routes, EnableRoutes, '']
            - !If [Handover, EnableHandover, '']
            - !If [Placement, EnablePlacement, '']
            - !If [LoadBalancerCreation, EnableLoadBalancerCreation, '']
        # Absent when deployed. `sam local invoke` passes on only declared variables.
        AWS_ENDPOINT_URL: !Ref AWS::NoValue

Resources:
  # The only record of what Belay added, so it outlives the stack.
  Ledger:
    Type: AWS::DynamoDB::Table
    Condition: NewLedger
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: belay-ledger
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: shelf, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: shelf
          KeySchema:
            - {AttributeName: shelf, KeyType: HASH}
          Projection:
            ProjectionType: KEYS_ONLY
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
      TimeToLiveSpecification:
        AttributeName: expires
        Enabled: true

  FailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: belay-failures
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  FailureQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref FailureQueue]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: UndeliveredEvents
            Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action: sqs:SendMessage
            Resource: !GetAtt FailureQueue.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-*
          - Sid: OnlyTLS
            Effect: Deny
            Principal: '*'
            Action: sqs:*
            Resource: !GetAtt FailureQueue.Arn
            Condition:
              Bool:
                aws:SecureTransport: 'false'

  # Fails an update that turns off a capability which claims still need. Every
  # policy with a conditional statement depends on it, so the refusal comes
  # before any permission is removed.
  CapabilityGuard:
    Type: Custom::BelayCapabilities
    Properties:
      ServiceToken: !GetAtt CustomResourceFunction.Arn
      ServiceTimeout: 300
      Capabilities: !Join
        - ','
        - - !If [Routes, EnableRoutes, '']
          - !If [Handover, EnableHandover, '']
          - !If [Placement, EnablePlacement, '']
          - !If [LoadBalancerCreation, EnableLoadBalancerCreation, '']

  CustomResourceFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      FunctionName: belay-customresource
      Description: Takes requests from CloudFormation.
      CodeUri: functions/customresource
      Role: !GetAtt CustomResourceRole.Arn
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 3600
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt FailureQueue.Arn

  CustomResourceLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: /aws/lambda/belay-customresource
      RetentionInDays: !Ref LogRetentionDays

  InstanceEventFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      FunctionName: belay-instanceevent
      Description: Takes instance, lifecycle hook and tag events.
      CodeUri: functions/instanceevent
      Role: !GetAtt InstanceEventRole.Arn
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 3600
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt FailureQueue.Arn

  InstanceEventLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: /aws/lambda/belay-instanceevent
      RetentionInDays: !Ref LogRetentionDays

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      FunctionName: belay-reconcile
      Description: Applies, verifies and answers for one parent.
      CodeUri: functions/reconcile
      Role: !GetAtt ReconcileRole.Arn

  ReconcileLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: /aws/lambda/belay-reconcile
      RetentionInDays: !Ref LogRetentionDays

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      FunctionName: belay-sweep
      Description: Finds lost events, stalled work, overdue requests and drift.
      CodeUri: functions/sweep
      Role: !GetAtt SweepRole.Arn
      # The next run is a minute away, so a failed one is not repeated.
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 60
        MaximumRetryAttempts: 0
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt FailureQueue.Arn

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: /aws/lambda/belay-sweep
      RetentionInDays: !Ref LogRetentionDays

  ParentStateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: belay-parent
      Role: !GetAtt StateMachineRole.Arn
      DefinitionUri: stepfunctions/parent.asl.json
      DefinitionSubstitutions:
        ReconcileFunctionArn: !GetAtt ReconcileFunction.Arn

  # Each rule waits for its permission, so that no event comes before it can be
  # delivered. SAM's Events property would create them in the other order.
  # Keep the rules' logical ids: under a new one, an upgrade would find the name taken.
  InstanceEventFunctionState:
    Type: AWS::Events::Rule
    DependsOn: [FailureQueuePolicy, InstanceEventFunctionStatePermission, ParentStateMachine]
    Properties:
      Name: belay-instance-state
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail:
          state: [running, stopping, stopped, shutting-down, terminated]
      Targets:
        - Id: InstanceEventFunctionStateLambdaTarget
          Arn: !GetAtt InstanceEventFunction.Arn
          DeadLetterConfig:
            Arn: !GetAtt FailureQueue.Arn

  InstanceEventFunctionStatePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref InstanceEventFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-instance-state

  InstanceEventFunctionSpot:
    Type: AWS::Events::Rule
    DependsOn: [FailureQueuePolicy, InstanceEventFunctionSpotPermission, ParentStateMachine]
    Properties:
      Name: belay-spot-interruption
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets:
        - Id: InstanceEventFunctionSpotLambdaTarget
          Arn: !GetAtt InstanceEventFunction.Arn
          DeadLetterConfig:
            Arn: !GetAtt FailureQueue.Arn

  InstanceEventFunctionSpotPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref InstanceEventFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-spot-interruption

  InstanceEventFunctionLifecycle:
    Type: AWS::Events::Rule
    DependsOn: [FailureQueuePolicy, InstanceEventFunctionLifecyclePermission, ParentStateMachine]
    Properties:
      Name: belay-lifecycle
      EventPattern:
        source: [aws.autoscaling]
        detail-type:
          - EC2 Instance-launch Lifecycle Action
          - EC2 Instance-terminate Lifecycle Action
          - EC2 Instance Launch Successful
      Targets:
        - Id: InstanceEventFunctionLifecycleLambdaTarget
          Arn: !GetAtt InstanceEventFunction.Arn
          DeadLetterConfig:
            Arn: !GetAtt FailureQueue.Arn

  InstanceEventFunctionLifecyclePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref InstanceEventFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-lifecycle

  InstanceEventFunctionTags:
    Type: AWS::Events::Rule
    DependsOn: [FailureQueuePolicy, InstanceEventFunctionTagsPermission, ParentStateMachine]
    Properties:
      Name: belay-instance-tags
      EventPattern:
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail:
          service: [ec2]
          resource-type: [instance]
      Targets:
        - Id: InstanceEventFunctionTagsLambdaTarget
          Arn: !GetAtt InstanceEventFunction.Arn
          DeadLetterConfig:
            Arn: !GetAtt FailureQueue.Arn

  InstanceEventFunctionTagsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref InstanceEventFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-instance-tags

  SweepFunctionMinute:
    Type: AWS::Events::Rule
    DependsOn: [ParentStateMachine, SweepFunctionMinutePermission]
    Properties:
      Name: belay-sweep
      ScheduleExpression: rate(1 minute)
      Targets:
        - Id: SweepFunctionMinuteLambdaTarget
          Arn: !GetAtt SweepFunction.Arn

  SweepFunctionMinutePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref SweepFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/belay-sweep

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: states.amazonaws.com
      Policies:
        - PolicyName: belay
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Sid: Reconcile
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt ReconcileFunction.Arn

  CustomResourceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: belay
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt CustomResourceLogs.Arn
              - Sid: FailureQueue
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Sid: Ledger
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:UpdateItem
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger/index/shelf
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:belay-parent

  # Apart from its role, which has to exist before CapabilityGuard can run.
  CustomResourcePolicy:
    Type: AWS::IAM::Policy
    DependsOn: CapabilityGuard
    Properties:
      PolicyName: belay-read
      Roles: [!Ref CustomResourceRole]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: ReadStacks
            Effect: Allow
            Action:
              - cloudformation:DescribeStackResource
              - cloudformation:DescribeStacks
              - cloudformation:GetTemplate
              - cloudformation:ListStackResources
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
          - Sid: OutlastAnOutage
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:belay-customresource
          - Sid: Publish
            Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
            Condition:
              ForAllValues:StringEquals:
                events:source: belay
              'Null':
                events:source: 'false'
          - Sid: Read
            Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeLifecycleHooks
              - ec2:DescribeAddresses
              - ec2:DescribeInstanceAttribute
              - ec2:DescribeInstanceTypes
              - ec2:DescribeInstances
              - ec2:DescribeInternetGateways
              - ec2:DescribeManagedPrefixLists
              - ec2:DescribeNatGateways
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribePlacementGroups
              - ec2:DescribeRouteTables
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeTags
              - ec2:DescribeVolumes
              - ec2:DescribeVpcEndpoints
              - ec2:DescribeVpcs
              - elasticloadbalancing:DescribeInstanceHealth
              - elasticloadbalancing:DescribeLoadBalancerAttributes
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroupAttributes
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
            Resource: '*'
          - Sid: ImpliedByClassicHealth
            Effect: Allow
            Action: ec2:DescribeClassicLinkInstances
            Resource: '*'

  InstanceEventRole:
    Type: AWS::IAM::Role
    DependsOn: CapabilityGuard
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: belay
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt InstanceEventLogs.Arn
              - Sid: FailureQueue
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Sid: Ledger
                Effect: Allow
                Action:
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:UpdateItem
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger/index/shelf
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:belay-parent
              - Sid: Hooks
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                  - autoscaling:RecordLifecycleActionHeartbeat
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*
              - Sid: Signals
                Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals:
                    events:source: belay
                  'Null':
                    events:source: 'false'
              - Sid: Read
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingInstances
                  - autoscaling:DescribeLifecycleHooks
                  - ec2:DescribeInstances
                Resource: '*'

  # The only role that may change a parent.
  ReconcileRole:
    Type: AWS::IAM::Role
    DependsOn: CapabilityGuard
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      ManagedPolicyArns: !If [Confined, [!Ref RequiredTagPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: belay
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ReconcileLogs.Arn
              - Sid: Ledger
                Effect: Allow
                Action:
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:UpdateItem
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger/index/shelf
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:belay-parent
              - Sid: Hooks
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                  - autoscaling:RecordLifecycleActionHeartbeat
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*
              - Sid: Signals
                Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals:
                    events:source: belay
                  'Null':
                    events:source: 'false'
              - Sid: Read
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - autoscaling:DescribeAutoScalingInstances
                  - autoscaling:DescribeLifecycleHooks
                  - autoscaling:DescribeLoadBalancerTargetGroups
                  - autoscaling:DescribeLoadBalancers
                  - ec2:DescribeAddresses
                  - ec2:DescribeInstanceAttribute
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeInstances
                  - ec2:DescribeNatGateways
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribePlacementGroups
                  - ec2:DescribeRouteTables
                  - ec2:DescribeSubnets
                  - ec2:DescribeTags
                  - ec2:DescribeVolumes
                  - ec2:DescribeVpcPeeringConnections
                  - elasticloadbalancing:DescribeInstanceHealth
                  - elasticloadbalancing:DescribeLoadBalancerAttributes
                  - elasticloadbalancing:DescribeLoadBalancers
                  - elasticloadbalancing:DescribeTags
                  - elasticloadbalancing:DescribeTargetGroupAttributes
                  - elasticloadbalancing:DescribeTargetGroups
                  - elasticloadbalancing:DescribeTargetHealth
                Resource: '*'
              - Sid: ReadStacks
                Effect: Allow
                Action:
                  - cloudformation:DescribeStacks
                  - cloudformation:ListStackResources
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Register
                Effect: Allow
                Action:
                  - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
                  - elasticloadbalancing:DeregisterTargets
                  - elasticloadbalancing:RegisterInstancesWithLoadBalancer
                  - elasticloadbalancing:RegisterTargets
                Resource:
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:loadbalancer/*
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:targetgroup/*
              # Belay makes no call that an Implied statement allows. AWS makes them in its name.
              - Sid: ImpliedByLoadBalancing
                Effect: Allow
                Action:
                  - ec2:DescribeAccountAttributes
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeInternetGateways
                  - ec2:DescribeSecurityGroups
                  - ec2:DescribeVpcClassicLink
                  - ec2:DescribeVpcs
                Resource: '*'
              - Sid: AttachGroups
                Effect: Allow
                Action:
                  - autoscaling:AttachLoadBalancerTargetGroups
                  - autoscaling:AttachLoadBalancers
                  - autoscaling:DetachLoadBalancerTargetGroups
                  - autoscaling:DetachLoadBalancers
                Resource: !Sub arn:${AWS::Partition}:autoscaling:*:${AWS::AccountId}:autoScalingGroup:*
              # A call that names only an association or attachment is authorised against
              # */* once that has gone, as it has when the SDK repeats the call. So these
              # statements name no resource type. A shared VPC belongs to another account.
              - !If
                - Routes
                - Sid: Routes
                  Effect: Allow
                  Action:
                    - ec2:AssociateRouteTable
                    - ec2:CreateRoute
                    - ec2:CreateRouteTable
                    - ec2:DeleteRoute
                    - ec2:DeleteRouteTable
                    - ec2:DisassociateRouteTable
                    - ec2:ModifyNetworkInterfaceAttribute
                    - ec2:ReplaceRoute
                    - ec2:ReplaceRouteTableAssociation
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:*:*
                - !Ref AWS::NoValue
              - !If
                - Routes
                - Sid: ImpliedByNewRouteTables
                  Effect: Allow
                  Action: ec2:CreateTags
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:*:route-table/*
                  Condition:
                    StringEquals:
                      ec2:CreateAction: CreateRouteTable
                - !Ref AWS::NoValue
              - !If
                - Handover
                - Sid: Handover
                  Effect: Allow
                  Action:
                    - ec2:AssociateAddress
                    - ec2:AttachNetworkInterface
                    - ec2:AttachVolume
                    - ec2:DetachNetworkInterface
                    - ec2:DetachVolume
                    - ec2:DisassociateAddress
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:*
                - !Ref AWS::NoValue
              - !If
                - Placement
                - Sid: Placement
                  Effect: Allow
                  Action:
                    - ec2:CreatePlacementGroup
                    - ec2:DeletePlacementGroup
                    - ec2:ModifyInstancePlacement
                  Resource:
                    - !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                    - !Sub arn:${AWS::Partition}:ec2:*:*:placement-group/* # another account may share one
                - !Ref AWS::NoValue
              - !If
                - Placement
                - Sid: ImpliedByNewPlacementGroups
                  Effect: Allow
                  Action: ec2:CreateTags
                  Resource: !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:placement-group/*
                  Condition:
                    StringEquals:
                      ec2:CreateAction: CreatePlacementGroup
                - !Ref AWS::NoValue
              - !If
                - StopsInstances
                - Sid: StopAndStart
                  Effect: Allow
                  Action:
                    - ec2:StartInstances
                    - ec2:StopInstances
                  Resource:
                    - !Sub arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*
                    - !Sub arn:${AWS::Partition}:license-manager:*:*:license-configuration:*
                    - !Sub arn:${AWS::Partition}:resource-groups:*:*:group/*
                - !Ref AWS::NoValue
              # Without these two, a server whose volume has a customer managed key would not start again.
              - !If
                - StopsInstances
                - Sid: ImpliedByEncryptedVolumes
                  Effect: Allow
                  Action:
                    - kms:Decrypt
                    - kms:DescribeKey
                    - kms:GenerateDataKeyWithoutPlaintext
                    - kms:ReEncryptFrom
                    - kms:ReEncryptTo
                  Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
                  Condition:
                    StringLike:
                      kms:ViaService: ec2.*.amazonaws.com
                - !Ref AWS::NoValue
              - !If
                - StopsInstances
                - Sid: ImpliedByEncryptedVolumeGrants
                  Effect: Allow
                  Action: kms:CreateGrant
                  Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
                  Condition:
                    Bool:
                      kms:GrantIsForAWSResource: 'true'
                - !Ref AWS::NoValue
              - !If
                - LoadBalancerCreation
                - Sid: LoadBalancers
                  Effect: Allow
                  Action:
                    - elasticloadbalancing:AddTags
                    - elasticloadbalancing:ApplySecurityGroupsToLoadBalancer
                    - elasticloadbalancing:AttachLoadBalancerToSubnets
                    - elasticloadbalancing:ConfigureHealthCheck
                    - elasticloadbalancing:CreateLoadBalancer
                    - elasticloadbalancing:CreateLoadBalancerListeners
                    - elasticloadbalancing:DeleteLoadBalancer
                    - elasticloadbalancing:DeleteLoadBalancerListeners
                    - elasticloadbalancing:DetachLoadBalancerFromSubnets
                    - elasticloadbalancing:ModifyLoadBalancerAttributes
                    - elasticloadbalancing:RemoveTags
                    - elasticloadbalancing:SetLoadBalancerListenerSSLCertificate
                  Resource: !Sub arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:loadbalancer/*
                - !Ref AWS::NoValue
              - !If
                - LoadBalancerCreation
                - Sid: ImpliedByNoSecurityGroups
                  Effect: Allow
                  Action: ec2:CreateSecurityGroup
                  Resource:
                    - !Sub arn:${AWS::Partition}:ec2:*:*:security-group/*
                    - !Sub arn:${AWS::Partition}:ec2:*:*:vpc/*
                - !Ref AWS::NoValue
              - !If
                - LoadBalancerCreation
                - Sid: ImpliedByTheFirstLoadBalancer
                  Effect: Allow
                  Action: iam:CreateServiceLinkedRole
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/elasticloadbalancing.amazonaws.com/*
                  Condition:
                    StringEquals:
                      iam:AWSServiceName: elasticloadbalancing.amazonaws.com
                - !Ref AWS::NoValue

  # Denies each change to a parent that lacks RequiredTag. Where a call names two
  # resources, such as a volume and an instance, only the parent is listed.
  # It is JSON text because CloudFormation cannot compute a key in a map.
  RequiredTagPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Confined
    DependsOn: CapabilityGuard
    Properties:
      PolicyDocument: !Sub
        - |
          {"Version": "2012-10-17", "Statement": [
            {
              "Sid": "Parents",
              "Effect": "Deny",
              "Action": [
                "autoscaling:AttachLoadBalancerTargetGroups",
                "autoscaling:AttachLoadBalancers",
                "autoscaling:DetachLoadBalancerTargetGroups",
                "autoscaling:DetachLoadBalancers",
                "ec2:CreateRoute",
                "ec2:DeletePlacementGroup",
                "ec2:DeleteRoute",
                "ec2:DeleteRouteTable",
                "ec2:ReplaceRoute",
                "elasticloadbalancing:ApplySecurityGroupsToLoadBalancer",
                "elasticloadbalancing:AttachLoadBalancerToSubnets",
                "elasticloadbalancing:ConfigureHealthCheck",
                "elasticloadbalancing:CreateLoadBalancerListeners",
                "elasticloadbalancing:DeleteLoadBalancer",
                "elasticloadbalancing:DeleteLoadBalancerListeners",
                "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
                "elasticloadbalancing:DeregisterTargets",
                "elasticloadbalancing:DetachLoadBalancerFromSubnets",
                "elasticloadbalancing:ModifyLoadBalancerAttributes",
                "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
                "elasticloadbalancing:RegisterTargets",
                "elasticloadbalancing:RemoveTags",
                "elasticloadbalancing:SetLoadBalancerListenerSSLCertificate"
              ],
              "Resource": "*",
              "Condition": {"StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "Associations",
              "Effect": "Deny",
              "Action": [
                "ec2:AssociateRouteTable",
                "ec2:DisassociateRouteTable",
                "ec2:ReplaceRouteTableAssociation"
              ],
              "Resource": [
                "arn:${AWS::Partition}:ec2:*:*:internet-gateway/*",
                "arn:${AWS::Partition}:ec2:*:*:subnet/*",
                "arn:${AWS::Partition}:ec2:*:*:vpn-gateway/*"
              ],
              "Condition": {"StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "Devices",
              "Effect": "Deny",
              "Action": [
                "ec2:AttachNetworkInterface",
                "ec2:AttachVolume",
                "ec2:DetachNetworkInterface",
                "ec2:DetachVolume",
                "ec2:ModifyNetworkInterfaceAttribute"
              ],
              "Resource": [
                "arn:${AWS::Partition}:ec2:*:*:network-interface/*",
                "arn:${AWS::Partition}:ec2:*:*:volume/*"
              ],
              "Condition": {"StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "Addresses",
              "Effect": "Deny",
              "Action": [
                "ec2:AssociateAddress",
                "ec2:DisassociateAddress"
              ],
              "Resource": "arn:${AWS::Partition}:ec2:*:*:elastic-ip/*",
              "Condition": {"StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "Instances",
              "Effect": "Deny",
              "Action": [
                "ec2:ModifyInstancePlacement",
                "ec2:StartInstances",
                "ec2:StopInstances"
              ],
              "Resource": "arn:${AWS::Partition}:ec2:*:*:instance/*",
              "Condition": {"StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "NewResources",
              "Effect": "Deny",
              "Action": [
                "ec2:CreatePlacementGroup",
                "ec2:CreateRouteTable",
                "elasticloadbalancing:CreateLoadBalancer"
              ],
              "Resource": [
                "arn:${AWS::Partition}:ec2:*:*:placement-group/*",
                "arn:${AWS::Partition}:ec2:*:*:route-table/*",
                "arn:${AWS::Partition}:elasticloadbalancing:*:*:loadbalancer/*"
              ],
              "Condition": {"StringNotLike": {"aws:RequestTag/${Key}": "${Value}"}}
            },
            {
              "Sid": "TaggingAfterCreation",
              "Effect": "Deny",
              "Action": "elasticloadbalancing:AddTags",
              "Resource": "*",
              "Condition": {
                "StringNotLike": {"aws:ResourceTag/${Key}": "${Value}"},
                "Null": {"elasticloadbalancing:CreateAction": "true"}
              }
            }
          ]}
        - Key: !Select [0, !Split ['=', !Ref RequiredTag]]
          Value: !Join
            - ''
            # This is the text after the first =, up to any second one. A key alone gives *.
            - - !Select [1, !Split ['=', !Join ['', [!Ref RequiredTag, '=*']]]]
              # Each of these is one further = with the text after it, or is empty.
              - !Select [2, !Split ['|', !Join ['|=', !Split ['=', !Join ['', [!Ref RequiredTag, '|||||']]]]]]
              - !Select [3, !Split ['|', !Join ['|=', !Split ['=', !Join ['', [!Ref RequiredTag, '|||||']]]]]]
              - !Select [4, !Split ['|', !Join ['|=', !Split ['=', !Join ['', [!Ref RequiredTag, '|||||']]]]]]
              - !Select [5, !Split ['|', !Join ['|=', !Split ['=', !Join ['', [!Ref RequiredTag, '|||||']]]]]]

  SweepRole:
    Type: AWS::IAM::Role
    DependsOn: CapabilityGuard
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: belay
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt SweepLogs.Arn
              - Sid: FailureQueue
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Sid: Ledger
                Effect: Allow
                Action:
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:UpdateItem
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/belay-ledger/index/shelf
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:belay-parent
              - Sid: Hooks
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                  - autoscaling:RecordLifecycleActionHeartbeat
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*
              - Sid: Signals
                Effect: Allow
                Action:
                  - cloudformation:DescribeStacks
                  - cloudformation:SignalResource
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals:
                    events:source: belay
                  'Null':
                    events:source: 'false'
              - Sid: Read
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - autoscaling:DescribeAutoScalingInstances
                  - autoscaling:DescribeLifecycleHooks
                  - autoscaling:DescribeLoadBalancerTargetGroups
                  - autoscaling:DescribeLoadBalancers
                  - ec2:DescribeAddresses
                  - ec2:DescribeInstances
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribePlacementGroups
                  - ec2:DescribeRouteTables
                  - ec2:DescribeSubnets
                  - ec2:DescribeVolumes
                  - ec2:DescribeVpcEndpoints
                  - elasticloadbalancing:DescribeInstanceHealth
                  - elasticloadbalancing:DescribeLoadBalancerAttributes
                  - elasticloadbalancing:DescribeLoadBalancers
                  - elasticloadbalancing:DescribeTags
                  - elasticloadbalancing:DescribeTargetGroups
                  - elasticloadbalancing:DescribeTargetHealth
                Resource: '*'
              - Sid: ImpliedByClassicReads
                Effect: Allow
                Action:
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeSecurityGroups
                Resource: '*'

  Topic:
    Type: AWS::SNS::Topic
    Condition: NewTopic
    Properties:
      TopicName: belay-alarms

  FailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: belay-failures
      AlarmDescription: A request failed, or capacity was lost. `belay status` and `belay why` give the cause.
      Namespace: Belay
      MetricName: Failures
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!If [NewTopic, !Ref Topic, !Ref AlarmTopic]], !Ref AWS::NoValue]

  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: belay-drift
      AlarmDescription: Someone changed a link that Belay holds. `belay status` shows which.
      Namespace: Belay
      MetricName: Drift
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!If [NewTopic, !Ref Topic, !Ref AlarmTopic]], !Ref AWS::NoValue]

  StalledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: belay-stalled
      AlarmDescription: The sweep keeps finding work that has stopped. Run `belay doctor`.
      Namespace: Belay
      MetricName: Stalled
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!If [NewTopic, !Ref Topic, !Ref AlarmTopic]], !Ref AWS::NoValue]

  FailureQueueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: belay-failure-queue
      AlarmDescription: A function could not take an event. Read the queue belay-failures.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - {Name: QueueName, Value: !GetAtt FailureQueue.QueueName}
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!If [NewTopic, !Ref Topic, !Ref AlarmTopic]], !Ref AWS::NoValue]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: WithDashboard
    Properties:
      DashboardName: !Sub belay-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "x": 0, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Failures, drift and stalled work", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Belay", "Failures"], ["Belay", "Drift"], ["Belay", "Stalled"]]}},
          {"type": "metric", "x": 12, "y": 0, "width": 12, "height": 6, "properties": {
            "title": "Executions", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/States", "ExecutionsStarted", "StateMachineArn", "${ParentStateMachine}"],
              ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${ParentStateMachine}"]]}},
          {"type": "metric", "x": 0, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "belay-customresource"],
              ["AWS/Lambda", "Errors", "FunctionName", "belay-instanceevent"],
              ["AWS/Lambda", "Errors", "FunctionName", "belay-reconcile"],
              ["AWS/Lambda", "Errors", "FunctionName", "belay-sweep"]]}},
          {"type": "metric", "x": 12, "y": 6, "width": 12, "height": 6, "properties": {
            "title": "Function throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "belay-customresource"],
              ["AWS/Lambda", "Throttles", "FunctionName", "belay-instanceevent"],
              ["AWS/Lambda", "Throttles", "FunctionName", "belay-reconcile"],
              ["AWS/Lambda", "Throttles", "FunctionName", "belay-sweep"]]}},
          {"type": "metric", "x": 0, "y": 12, "width": 12, "height": 6, "properties": {
            "title": "Ledger units", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "belay-ledger"],
              ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "belay-ledger"]]}},
          {"type": "metric", "x": 12, "y": 12, "width": 12, "height": 6, "properties": {
            "title": "Failure queue", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FailureQueue.QueueName}"]]}}
        ]}

Outputs:
  ServiceToken:
    Description: The ServiceToken of every Belay resource.
    Value: !GetAtt CustomResourceFunction.Arn
    Export:
      Name: BelayServiceToken
  Version:
    Description: The provider's version.
    Value: 0.2.1
  Capabilities:
    Description: The capabilities that are on, between commas.
    Value: !Join
      - ','
      - - !If [Routes, EnableRoutes, '']
        - !If [Handover, EnableHandover, '']
        - !If [Placement, EnablePlacement, '']
        - !If [LoadBalancerCreation, EnableLoadBalancerCreation, '']
  FailureQueueUrl:
    Description: Events that no function could take.
    Value: !Ref FailureQueue
  AlarmTopicArn:
    Description: Subscribe to this topic to get the alarms.
    Condition: NewTopic
    Value: !Ref Topic
