package link

import (
	"fmt"
	"strings"
	"time"
)

// Waiter is someone who is owed an answer. One of its pointers is set.
type Waiter struct {
	// Key tells an owner's waiters apart, so that each is answered once.
	Key    string
	Stack  *StackReply `json:",omitempty"`
	Hook   *Hook       `json:",omitempty"`
	Signal *Signal     `json:",omitempty"`
	// Notice is the owner whose failure is to be published as an event.
	Notice *string `json:",omitempty"`
}

// StackReply is CloudFormation, waiting on a custom resource.
type StackReply struct {
	URL                                       string // a secret: never log or show it
	StackID, RequestID, LogicalID, PhysicalID string
}

// Hook is an Auto Scaling lifecycle action.
type Hook struct {
	Group, Name, Instance string
	// State is the instance's lifecycle state while the action waits.
	State string
	// Heartbeat is how often the action must be extended.
	Heartbeat time.Duration
}

// Signal is a stack that counts resource signals.
type Signal struct{ Stack, LogicalID, Instance string }

// Verdict is how a request ended.
type Verdict struct {
	OK       bool              `json:",omitempty"`
	Reason   string            `json:",omitempty"`
	Warnings []string          `json:",omitempty"`
	Data     map[string]string `json:",omitempty"`
}

// StackOwner is the owner id of a stack's resource. stackID is the stack's ARN.
func StackOwner(stackID, logicalID string) string {
	return stackID[strings.LastIndex(stackID, ":")+1:] + "/" + logicalID
}

// InstanceOwner is the owner id under which launch rules act for an instance.
func InstanceOwner(instanceID string) string { return "instance/" + instanceID }

// OwnerName words an owner id for people.
func OwnerName(owner string) string {
	if parts := strings.Split(owner, "/"); len(parts) == 4 {
		return fmt.Sprintf("%s in stack %s", parts[3], parts[1])
	}
	return strings.Replace(owner, "/", " ", 1)
}

// Summarize joins the first few items, and counts the rest.
func Summarize(items []string, separator string) string {
	const most = 5
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}
