package scenario

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestNothingIsStoppedForASuccessorThatCannotTakeOver(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		ids, s := neighbours(w, 3), w.Stack("db")
		far := w.Home.AddInstances(1, account.InstanceSpec{Subnets: w.VPC.Subnets[1:2]})[0]
		other := newGear(w, g.property, 0, nil)
		w.Home.AddAttachment(other.id, ids[1])
		w.Home.Terminate(ids[2])
		succeeds(w, s.Create(g.attachment(ids[0], allowingStop())))
		w.Sleep(time.Minute)
		w.ResetUsage()
		for id, cause := range map[string]string{far: "same zone", ids[1]: other.id, ids[2]: "terminated", "i-0123456789abcdef0": "no instance"} {
			failsWith(w, s.Update(g.attachment(id, allowingStop())), id, cause)
		}
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestAHolderThatAStopWouldHarmIsNeverStopped(t *testing.T) {
	for cause, spec := range map[string]account.InstanceSpec{"instance-store": {Type: "m5d.large"}, "Spot": {Spot: true}} {
		lagOrNot(t, func(w *sim.World) {
			spec.Subnets = w.VPC.Subnets[:1]
			g, holder, s := newGear(w, "Volume", 0, nil), w.Home.AddInstances(1, spec)[0], w.Stack("db")
			succeeds(w, s.Create(g.attachment(holder, allowingStop())))
			failsWith(w, s.Update(g.attachment(neighbours(w, 1)[0], allowingStop())), holder, cause)
			warned(w, s.Delete(), holder, cause)
			equal(w, "stops", len(w.Calls("StopInstances")), 0)
		})
	}
}

func TestAnotherDeviceTakesThePlaceOfTheEarlierOneAndARollbackSwapsThemBack(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		id, next, s := neighbours(w, 1)[0], newGear(w, g.property, 0, nil), w.Stack("db")
		succeeds(w, s.Create(g.attachment(id)))
		if g.property != "Address" {
			failsWith(w, s.Update(next.attachment(id)), id, "running")
			g.heldBy(id)
		}
		r := s.Update(next.attachment(id, allowingStop()), sim.Failing("Boom", 0).After("Data"))
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
		next.wasHeldBy(r.Reply().At, id)
		g.heldBy(id)
		succeeds(w, s.Update(next.attachment(id, allowingStop())))
		g.heldBy("")
		next.heldBy(id)
		areAll(w, "running", id)
	})
}

func TestAVolumeMovesToAnotherDeviceNameOnlyByAStop(t *testing.T) {
	onGear(t, pluggedSorts[:1], func(w *sim.World, g gear) {
		id, s := neighbours(w, 1)[0], w.Stack("db")
		succeeds(w, s.Create(g.attachment(id)))
		failsWith(w, s.Update(g.attachment(id, sim.Props{"Device": "/dev/sdg", "Timeout": 60})), "AllowStop")
		succeeds(w, s.Update(g.attachment(id, sim.Props{"Device": "/dev/xvdf"})))
		equal(w, "stops", len(w.Calls("StopInstances")), 0)
		succeeds(w, s.Update(g.attachment(id, sim.Props{"Device": "/dev/sdg"}, allowingStop())))
		equal(w, "device", w.Home.Value(account.KindVolume, g.id, id), "/dev/sdg")
		areAll(w, "running", id)
	})
}

func TestAnAddressNeverDisplacesTheInstancesOwn(t *testing.T) {
	onGear(t, []string{"Address"}, func(w *sim.World, g gear) {
		id, own := neighbours(w, 1)[0], newGear(w, "Address", 0, nil)
		w.Home.AddAttachment(own.id, id)
		failsWith(w, w.Stack("db").Create(g.attachment(id, sim.Props{"OnConflict": "replace"})), own.id, "displace")
		own.heldBy(id)
	})
}

func TestAStrangerWhoTakesAnAddressFirstKeepsIt(t *testing.T) {
	sim.Run(t, mighty(0), func(w *sim.World) {
		g, ids := newGear(w, "Address", 0, nil), neighbours(w, 2)
		w.Inject(sim.On("AssociateAddress", 1, sim.Fault{Delay: 5 * time.Second}))
		create := w.Stack("db").GoCreate(g.attachment(ids[0]))
		w.Sleep(4 * time.Second)
		w.Home.AddAttachment(g.id, ids[1])
		failsWith(w, create.Wait(), ids[1])
		g.heldBy(ids[1])
	})
}

func TestVerifyingAnAttachmentNeedsNoCapabilityAndNeverWrites(t *testing.T) {
	for _, sort := range gearSorts {
		sim.Run(t, sim.Options{}, func(w *sim.World) {
			g, ids, verify := newGear(w, sort, 0, nil), neighbours(w, 2), sim.Props{"Mode": "verify", "Timeout": 30}
			w.Home.AddAttachment(g.id, ids[0])
			failsWith(w, w.Stack("attach").Create(g.attachment(ids[0])), "EnableHandover")
			failsWith(w, w.Stack("wrong").Create(g.attachment(ids[1], verify)), ids[0])
			succeeds(w, w.Stack("right").Create(g.attachment(ids[0], verify)))
			succeeds(w, w.Stack("right").Delete())
			equal(w, "writes", len(w.Writes()), 0)
		})
	}
}

func TestRequiredTagConfinesAttachmentsToTaggedDevices(t *testing.T) {
	options := mighty(0)
	options.RequiredTag = "belay=yes"
	for _, sort := range gearSorts {
		sim.Run(t, options, func(w *sim.World) {
			id := neighbours(w, 1)[0]
			failsWith(w, w.Stack("bare").Create(newGear(w, sort, 0, nil).attachment(id)), "RequiredTag")
			equal(w, "writes", len(w.Writes()), 0)
			succeeds(w, w.Stack("tagged").Create(newGear(w, sort, 0, map[string]string{"belay": "yes"}).attachment(id)))
		})
	}
}

func TestLostRepliesDoNotUpsetAHandOver(t *testing.T) {
	for _, effect := range []sim.Effect{sim.FailBefore, sim.FailAfter, sim.Twice} {
		t.Run(string(effect), func(t *testing.T) {
			lagOrNot(t, func(w *sim.World) {
				seen := map[string]int{}
				w.Inject(func(c sim.Call) sim.Fault {
					if seen[c.Action]++; c.Service == "ec2" && c.Write && seen[c.Action]%2 == 1 {
						return sim.Fault{Effect: effect}
					}
					return sim.Fault{}
				})
				replaceRollBackAndDelete(w, gearSorts...)
			})
		})
	}
}

func TestAHibernatedInstanceKeepsItsVolume(t *testing.T) {
	onGear(t, pluggedSorts[:1], func(w *sim.World, g gear) {
		ids, s := neighbours(w, 2), w.Stack("db")
		ids[0] = "i-0123456789abcdef0"
		w.Home.Put(types.Instance{
			InstanceId: &ids[0], SubnetId: &w.VPC.Subnets[0], State: &types.InstanceState{Name: types.InstanceStateNameStopped},
			StateReason: &types.StateReason{Code: new("Client.UserInitiatedHibernate")},
		})
		succeeds(w, s.Create(g.attachment(ids[0])))
		failsWith(w, s.Update(g.attachment(ids[1], allowingStop(), sim.Props{"Timeout": 60})), ids[0], "hibernated")
		g.heldBy(ids[0])
	})
}

func TestAnInstanceIsNotStoppedForItsPrimaryInterface(t *testing.T) {
	lagOrNot(t, func(w *sim.World) {
		ids := neighbours(w, 2)
		primary := gear{w, "NetworkInterface", primaryOf(w, ids[0])}
		failsWith(w, w.Stack("db").Create(primary.attachment(ids[1], allowingStop(), sim.Props{"OnConflict": "replace"})), "a part of "+ids[0])
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestARenamedAttachmentNeverLeavesAndOneThatIsKeptStays(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		id, s := neighbours(w, 1)[0], w.Stack("db")
		succeeds(w, s.Create(g.attachment(id, allowingStop())))
		w.ResetUsage()
		renamed := g.attachment(id, allowingStop(), sim.Props{"OnDelete": "keep"})
		renamed.LogicalID = "Renamed"
		succeeds(w, s.Update(renamed))
		succeeds(w, s.Delete())
		w.Settle()
		g.heldBy(id)
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestDeleteSucceedsWhenEitherEndIsGone(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		ids, other := neighbours(w, 3), newGear(w, g.property, 0, nil)
		succeeds(w, w.Stack("ended").Create(g.attachment(ids[0], allowingStop())))
		w.Home.Terminate(ids[0])
		succeeds(w, w.Stack("ended").Delete())
		succeeds(w, w.Stack("gone").Create(other.attachment(ids[1], allowingStop())))
		succeeds(w, w.Stack("gone").Update(other.attachment(ids[2], allowingStop())))
		w.Home.Remove(other.id)
		w.Sleep(time.Minute)
		succeeds(w, w.Stack("gone").Delete())
		w.Sleep(5 * time.Minute)
		areAll(w, "running", ids[1:]...)
	})
}

// Each device has its own writer, and one that is held up finds the instance started by the other.
func TestOneDevicesRestartNeverLetsAnotherBeTakenFromTheStartingInstance(t *testing.T) {
	for delay := time.Duration(0); delay < 40*time.Second; delay += time.Second {
		t.Run(delay.String(), func(t *testing.T) {
			lagOrNot(t, func(w *sim.World) {
				volume, eni, id := newGear(w, "Volume", 0, nil), newGear(w, "NetworkInterface", 0, nil), neighbours(w, 1)[0]
				restored := asItWas(w)
				succeeds(w, w.Stack("volume").Create(volume.attachment(id, allowingStop())))
				succeeds(w, w.Stack("interface").Create(eni.attachment(id, allowingStop())))
				w.Sleep(time.Minute)
				w.Inject(sim.On("DetachVolume", 1, sim.Fault{Delay: delay / 8}))
				first := w.Stack("interface").GoDelete()
				w.Sleep(delay)
				succeeds(w, w.Stack("volume").Delete())
				succeeds(w, first.Wait())
				restored()
				areAll(w, "running", id)
			})
		})
	}
}
