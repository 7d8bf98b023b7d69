package account

import "time"

// ReplaceRootVolume does to a member in service what an instance refresh with
// that strategy does. The member meets its terminate hooks and then its launch
// hooks, while EC2 shows it running, with the same LaunchTime.
func (r *Region) ReplaceRootVolume(id string) {
	const replacing = 2 * time.Minute
	defer r.scale("ReplaceRootVolume")()
	m := r.lifecycles.get(id)
	m.withdraw("ReplacingRootVolume", placeGroup, placeGroup, func() {
		r.a.after(replacing, func() {
			if !m.leaving {
				m.become("RootVolumeReplaced")
				m.arrive(placeGroup, placeGroup)
			}
		})
	})
}
