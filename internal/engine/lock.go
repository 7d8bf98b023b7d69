package engine

// lock is a mutex that may be held across a call. Virtual time stands still
// while a goroutine waits for a sync.Mutex, so tests could not run one.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }
