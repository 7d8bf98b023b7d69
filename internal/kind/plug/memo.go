package plug

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay-aws/belay/internal/cloud"
)

// A link's memo has a note for each instance that Belay has stopped, under its
// id. The note names the successor for which it was stopped: such an instance
// stays stopped, since it would boot without its data, until it gets the device
// back or the link ends. Any other note is briefly.
const (
	briefly = "briefly"
	// priorPlace is where the holder that Belay displaced had the device.
	priorPlace = "prior"
)

// stopped returns every instance that Belay has stopped.
func stopped(memo map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(memo)), func(key string) bool { return !cloud.IsInstance(key) })
}

// due returns the instances to start now that holder has the device.
func due(memo map[string]string, holder string) []string {
	return slices.DeleteFunc(stopped(memo), func(id string) bool { return id != holder && memo[id] != briefly })
}

// start starts instances side by side, and forgets each once it runs.
func (m *move) start(ctx context.Context, ids []string) (first error) {
	instances, err := m.Clients.Instances(ctx, m.parent.Region, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := m.power.Start(ctx, id, instances[id])
		if err == nil {
			err = m.Remember(id, "")
		}
		first = cmp.Or(first, err)
	}
	return first
}

// prune forgets the instances that have ended, or each replacement would leave a note.
func (m *move) prune(ctx context.Context) error {
	ids := stopped(m.Memo)
	instances, err := m.Clients.Instances(ctx, m.parent.Region, ids)
	for _, id := range ids {
		if instance, known := instances[id]; err == nil && (!known || cloud.Ended(instance)) {
			err = m.Remember(id, "")
		}
	}
	return err
}
