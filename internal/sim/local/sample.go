package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// What the CloudFormation samples in events/ hold in place of the stack's
// address and a request id, and the target group that they name.
const (
	sampleOrigin  = "http://127.0.0.1:9/"
	sampleRequest = "REQUEST_ID"
	SampleGroup   = "belay-sample"
)

// Prepare makes a sample from events/ a new request whose reply comes to the
// proxy, at the URL returned. Any other event comes back as it was, with no URL.
func (s *Stack) Prepare(ctx context.Context, event []byte) (prepared []byte, replyURL string, err error) {
	if !bytes.Contains(event, []byte(sampleOrigin+"_local/replies/"+sampleRequest)) {
		return event, "", nil
	}
	id := rand.Text()
	event = bytes.ReplaceAll(event, []byte(sampleOrigin), []byte(s.Endpoint+"/"))
	return bytes.ReplaceAll(event, []byte(sampleRequest), []byte(id)), s.Endpoint + "/_local/replies/" + id, s.makeSampleGroup(ctx)
}

// InvokeSample is Invoke on a prepared event. For a CloudFormation sample it
// waits for the reply, which the state machine may send, and returns that.
func (s *Stack) InvokeSample(ctx context.Context, rie, function string, event []byte, log io.Writer) ([]byte, error) {
	event, replyURL, err := s.Prepare(ctx, event)
	if err != nil {
		return nil, err
	}
	result, err := s.Invoke(ctx, rie, function, event, log)
	if err != nil || replyURL == "" {
		return result, err
	}
	replied := func() bool { result, err = Send(ctx, http.MethodGet, replyURL, nil); return err == nil }
	if err := Until(ctx, 2*time.Minute, replied); err != nil {
		return nil, fmt.Errorf("no reply came to the ResponseURL; see %s: %w", file("stack.log"), err)
	}
	return result, nil
}

func (s *Stack) makeSampleGroup(ctx context.Context) error {
	client := elbv2.NewFromConfig(Config(s.Endpoint))
	_, err := client.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{Names: []string{SampleGroup}})
	if _, absent := errors.AsType[*types.TargetGroupNotFoundException](err); !absent {
		return err
	}
	vpc, err := ec2.NewFromConfig(Config(s.Endpoint)).CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.15.0.0/16")})
	if err != nil {
		return err
	}
	group, err := client.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: new(SampleGroup), VpcId: vpc.Vpc.VpcId, TargetType: types.TargetTypeEnumIp, Protocol: types.ProtocolEnumHttp, Port: new(int32(80)),
	})
	if err != nil {
		return err
	}
	_, err = client.ModifyTargetGroupAttributes(ctx, &elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: group.TargetGroups[0].TargetGroupArn,
		Attributes:     []types.TargetGroupAttribute{{Key: new("deregistration_delay.timeout_seconds"), Value: new("0")}},
	})
	return err
}
