package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// machine is the part of the Amazon States Language that the provider uses.
// Parsing refuses any other field, so that no test passes on a guess.
type machine struct {
	Comment string
	StartAt string
	States  map[string]state
}

type state struct {
	Comment, Type string
	Next          string
	End           bool

	Resource   string
	Parameters map[string]json.RawMessage
	Retry      []retrier

	Choices []struct{ Variable, StringEquals, Next string }
	Default string

	Seconds     int
	SecondsPath string
}

type retrier struct {
	ErrorEquals     []string
	IntervalSeconds *int
	BackoffRate     *float64
	MaxAttempts     *int
	MaxDelaySeconds *int
}

const reconcileResource = "${ReconcileFunctionArn}"

func parseMachine(definition []byte) (*machine, error) {
	var m machine
	decoder := json.NewDecoder(bytes.NewReader(definition))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		return nil, fmt.Errorf("the model cannot run this state machine: %w", err)
	}
	targets := []string{m.StartAt}
	for name, s := range m.States {
		switch {
		case s.Type == "Task" && s.Resource == reconcileResource, s.Type == "Wait":
			if !s.End {
				targets = append(targets, s.Next)
			}
		case s.Type == "Choice":
			targets = append(targets, s.Default)
			for _, choice := range s.Choices {
				targets = append(targets, choice.Next)
			}
		case s.Type != "Succeed":
			return nil, fmt.Errorf("the model cannot run state %q: %s %s", name, s.Type, s.Resource)
		}
	}
	for _, target := range targets {
		if _, ok := m.States[target]; !ok {
			return nil, fmt.Errorf("the state machine leads to %q, which is no state", target)
		}
	}
	return &m, nil
}

// lookup decodes the value at a path such as $ or $.a.b.
func lookup(data json.RawMessage, path string, into any) error {
	fields := strings.Split(path, ".")
	if fields[0] != "$" {
		return fmt.Errorf("the model cannot follow the path %q", path)
	}
	for _, field := range fields[1:] {
		var object map[string]json.RawMessage
		if json.Unmarshal(data, &object) != nil || object[field] == nil {
			return fmt.Errorf("the path %s finds nothing in %s", path, data)
		}
		data = object[field]
	}
	return json.Unmarshal(data, into)
}

// payload fills in a Task's Parameters.
func (s state) payload(input json.RawMessage) (json.RawMessage, error) {
	if s.Parameters == nil {
		return input, nil
	}
	filled := make(map[string]json.RawMessage, len(s.Parameters))
	for name, value := range s.Parameters {
		name, isPath := strings.CutSuffix(name, ".$")
		if isPath {
			path := strings.Trim(string(value), `"`)
			value = nil
			if err := lookup(input, path, &value); err != nil {
				return nil, err
			}
		} else if bytes.Contains(value, []byte(`.$"`)) {
			return nil, fmt.Errorf("the model cannot fill the nested path in %s", name)
		}
		filled[name] = value
	}
	return json.Marshal(filled)
}

func (s state) choose(input json.RawMessage) (string, error) {
	for _, choice := range s.Choices {
		var value any
		if err := lookup(input, choice.Variable, &value); err != nil {
			return "", err
		}
		if value == choice.StringEquals {
			return choice.Next, nil
		}
	}
	return s.Default, nil
}

func (s state) pause(input json.RawMessage) (time.Duration, error) {
	seconds := uint32(s.Seconds) // Wait takes whole seconds, and none below zero
	if s.SecondsPath != "" {
		if err := lookup(input, s.SecondsPath, &seconds); err != nil {
			return 0, err
		}
	}
	return time.Duration(seconds) * time.Second, nil
}

// backoff returns how long to wait before a Task is tried again after the named
// error, if it is. tries counts the retries of each retrier.
func (s state) backoff(name string, tries []int) (time.Duration, bool) {
	i := slices.IndexFunc(s.Retry, func(r retrier) bool {
		return slices.Contains(r.ErrorEquals, name) || slices.Contains(r.ErrorEquals, "States.ALL")
	})
	if i < 0 || tries[i] >= or(s.Retry[i].MaxAttempts, 3) {
		return 0, false
	}
	r := s.Retry[i]
	seconds := float64(or(r.IntervalSeconds, 1)) * math.Pow(or(r.BackoffRate, 2), float64(tries[i]))
	tries[i]++
	return time.Duration(min(seconds, float64(or(r.MaxDelaySeconds, math.MaxInt32))) * float64(time.Second)), true
}

func or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
