package main

import (
	"encoding/json"
	"net/http"
	"net/url"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/belay-aws/belay/internal/sim/live"
	"github.com/belay-aws/belay/internal/sim/local"
)

// Each Region has rate limits of its own, so runs that overlap share none.
var regions = []string{
	"us-east-2", "us-west-1", "us-west-2", "ca-central-1", "sa-east-1",
	"eu-west-1", "eu-west-2", "eu-west-3", "eu-central-1", "eu-central-2",
	"eu-north-1", "eu-south-1", "eu-south-2", "ap-south-1", "ap-northeast-1",
	"ap-northeast-2", "ap-northeast-3", "ap-southeast-1", "ap-southeast-2", "af-south-1",
}

// A lane is a Region with an empty target group.
type lane struct {
	*live.Session
	network *live.Network
}

func newLanes(s *live.Session, count int) (lanes []lane) {
	for _, region := range regions[:count] {
		there := s.In(region)
		lanes = append(lanes, lane{there, there.Network()})
	}
	return lanes
}

// A job is running instances to register in a lane's target group.
type job struct {
	lane
	ids []string
}

func (l lane) newJob(targets int32) job { return job{l, l.network.Launch(targets, nil)} }

func targets(ids ...string) (list []types.TargetDescription) {
	for _, id := range ids {
		list = append(list, types.TargetDescription{Id: &id})
	}
	return list
}

// delay returns the slowest target's health delay in seconds. It depends on
// the ids alone, so it is the same for every tool.
func (j job) delay() (slowest float64) {
	data, err := local.Send(j.Context(), http.MethodGet, j.Stack.Endpoint+"/_local/delays?"+url.Values{"id": j.ids}.Encode(), nil)
	j.Check(err)
	var delays map[string]float64
	j.Check(json.Unmarshal(data, &delays))
	for _, delay := range delays {
		slowest = max(slowest, delay)
	}
	return slowest
}

// states counts the group's targets by their state of health.
func (j job) states() (map[types.TargetHealthStateEnum]int, error) {
	out, err := j.ELBv2.DescribeTargetHealth(j.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: &j.network.TargetGroup})
	if err != nil {
		return nil, err
	}
	counts := map[types.TargetHealthStateEnum]int{}
	for _, target := range out.TargetHealthDescriptions {
		counts[target.TargetHealth.State]++
	}
	return counts, nil
}

// empty leaves the jobs' target groups as the next tool should find them.
func empty(jobs []job) {
	for _, j := range jobs {
		_, err := j.ELBv2.DeregisterTargets(j.Context(), &elbv2.DeregisterTargetsInput{TargetGroupArn: &j.network.TargetGroup, Targets: targets(j.ids...)})
		j.Check(err)
	}
	for _, j := range jobs {
		j.Until("the target group to drain", func() bool {
			states, err := j.states()
			j.Check(err)
			return len(states) == 0
		})
	}
}
