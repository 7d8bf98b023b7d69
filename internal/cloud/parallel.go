package cloud

import "golang.org/x/sync/errgroup"

// Each calls do for every item, several at a time, and returns the first error.
// One item's failure does not stop the others.
func Each[T any](items []T, do func(T) error) error {
	if len(items) == 1 {
		return do(items[0])
	}
	var group errgroup.Group
	group.SetLimit(24)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// Gather is Each for calls that have a result.
func Gather[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	return results, Each(indexes, func(i int) (err error) {
		results[i], err = do(items[i])
		return err
	})
}
