package customresource

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/belay-aws/belay/internal/link"
	"github.com/belay-aws/belay/internal/plan"
	"github.com/belay-aws/belay/internal/spec"
)

// event is a request from CloudFormation.
type event struct {
	cfn.Event
	// Resent is set if the function has sent the request to itself.
	Resent *resent
	// serviceTimeout is the event's own, as opposed to that among its properties.
	serviceTimeout any
	// malformed is why the event cannot be acted on, if it cannot.
	malformed error
}

// ownerForm is an owner id whose parts are all there. maxID is beyond any id that CloudFormation makes.
var ownerForm = regexp.MustCompile(`^stack(/[^/]+){3}$`)

const maxID = 255

// parseEvent keeps what it can of a malformed event, so that it can be refused.
func parseEvent(raw json.RawMessage, home arn.ARN) event {
	var e event
	err := json.Unmarshal(raw, &e.Event)
	var more struct {
		BelayResent    *resent
		ServiceTimeout any
	}
	if json.Unmarshal(raw, &more) == nil {
		e.Resent, e.serviceTimeout = more.BelayResent, more.ServiceTimeout
	}
	wrong, _ := errors.AsType[*json.UnmarshalTypeError](err)
	stack, _ := arn.Parse(e.StackID)
	switch {
	case wrong != nil && e.RequestType == cfn.RequestDelete && strings.HasSuffix(wrong.Field, "ResourceProperties"):
		// A Delete goes by the ledger, and must succeed after a Create that was refused for this.
		err = nil
	case wrong != nil:
		err = fmt.Errorf("%s is a JSON %s", wrong.Field, wrong.Value)
	}
	switch {
	case err != nil:
	case e.RequestType != cfn.RequestCreate && e.RequestType != cfn.RequestUpdate && e.RequestType != cfn.RequestDelete:
		err = fmt.Errorf("RequestType is %.40q, not Create, Update or Delete", e.RequestType)
	case !ownerForm.MatchString(e.owner()) || strings.Contains(e.LogicalResourceID, "/") || e.RequestID == "" ||
		max(len(e.StackID), len(e.LogicalResourceID), len(e.RequestID)) > maxID:
		err = errors.New("it lacks a valid StackId, LogicalResourceId or RequestId")
	case stack.AccountID != home.AccountID:
		err = fmt.Errorf("the stack belongs to account %s, and this provider serves %s", stack.AccountID, home.AccountID)
	case strings.Contains(stack.Resource, ":"): // It would name an owner, and no stack to ask about it.
		err = errors.New("its StackId is not that of a stack")
	case stack.Service != "cloudformation" || stack.Region != home.Region || stack.Partition != home.Partition:
		err = fmt.Errorf("its StackId is not that of a stack in %s, which this provider serves", home.Region)
	}
	if err != nil {
		e.malformed = fmt.Errorf("the request is malformed: %w. Only this account's CloudFormation should invoke this function", err)
	}
	return e
}

func (e event) owner() string { return link.StackOwner(e.StackID, e.LogicalResourceID) }

// common returns the properties that every type has. CloudFormation may give ServiceTimeout beside them.
func (e event) common() spec.Common {
	common := spec.ParseCommon(e.ResourceProperties)
	if common.ServiceTimeout <= 0 && e.serviceTimeout != nil {
		common.ServiceTimeout = spec.ParseCommon(map[string]any{"ServiceTimeout": e.serviceTimeout}).ServiceTimeout
	}
	return common
}

// physicalID is new for each Create, so that a Delete says which Create it undoes.
// An Update never changes it, since CloudFormation would then delete the old one.
func (e event) physicalID() string {
	return cmp.Or(e.PhysicalResourceID, fmt.Sprintf("%s%.6x", e.idPrefix(), sha256.Sum256([]byte(e.StackID+e.RequestID))))
}

func (e event) idPrefix() string { return fmt.Sprintf("belay-%.200s-", e.LogicalResourceID) }

// waiter is CloudFormation.
func (e event) waiter() link.Waiter {
	return link.Waiter{Key: e.RequestID, Stack: &link.StackReply{
		URL: e.ResponseURL, StackID: e.StackID, RequestID: e.RequestID, LogicalID: e.LogicalResourceID, PhysicalID: e.physicalID(),
	}}
}

// issued returns when CloudFormation made the request, which is when it signed
// the response URL. A throttled invocation can arrive hours after that. An
// emulator's URL has no date, so its requests count from their arrival. So does
// one with a date in the future, which would make every later request look old.
func (e event) issued() (at time.Time, dated bool) {
	if u, err := url.Parse(e.ResponseURL); err == nil {
		if at, err := time.Parse("20060102T150405Z", u.Query().Get("X-Amz-Date")); err == nil {
			return plan.Earliest(at, time.Now().Truncate(time.Second)), true
		}
	}
	if e.Resent != nil {
		return plan.Earliest(e.Resent.Issued, time.Now()), true
	}
	return time.Now().Truncate(time.Second), false
}
