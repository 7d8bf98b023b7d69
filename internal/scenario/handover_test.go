package scenario

import (
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
	"github.com/belay-aws/belay/internal/sim/account"
)

func TestAnAttachmentIsAnsweredOnceAttachedAndARepeatWritesNothing(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		id := w.Home.Launch(1, inFirstZone(w))[0]
		reply := succeeds(w, w.Stack("db").Create(g.attachment(id))).Reply()
		g.wasHeldBy(reply.At, id)
		equal(w, "ResourceId", reply.Attr("ResourceId"), g.id)
		w.ResetUsage()
		succeeds(w, w.Stack("db").Update(g.attachment(id, sim.Props{"Revision": 2})))
		succeeds(w, w.Stack("twin").Create(g.attachment(id)))
		succeeds(w, w.Stack("db").Delete())
		g.heldBy(id)
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestBothEndsOfAnAttachmentGoByName(t *testing.T) {
	for _, sort := range gearSorts {
		sim.Run(t, mighty(0), func(w *sim.World) {
			g, spec := newGear(w, sort, 0, map[string]string{"Name": "data"}), inFirstZone(w)
			spec.Tags = map[string]string{"Name": "database"}
			id := w.Home.AddInstances(1, spec)[0]
			failsWith(w, w.Stack("typo").Create(gear{w, sort, "dta"}.attachment(id)), `"dta"`, g.id)
			succeeds(w, w.Stack("db").Create(gear{w, sort, "data"}.attachment("database")))
			g.heldBy(id)
		})
	}
}

// database is a stack whose server gets a volume, an interface and an address.
func database(w *sim.World, version string, all []gear, more ...sim.Props) []sim.Resource {
	template := []sim.Resource{sim.Server("DB", version, inFirstZone(w))}
	for _, g := range all {
		resource := g.attachment(sim.Ref("DB"), more...)
		resource.LogicalID = g.property
		template = append(template, resource)
	}
	return template
}

func replaceRollBackAndDelete(w *sim.World, sorts ...string) {
	var all []gear
	for _, sort := range sorts {
		all = append(all, newGear(w, sort, 0, nil))
	}
	restored, s := asItWas(w), w.Stack("db")
	serves := func(id string) {
		w.T.Helper()
		areAll(w, "running", id)
		for _, g := range all {
			g.heldBy(id)
		}
	}
	succeeds(w, s.Create(database(w, "1", all, allowingStop())...))
	first := s.Ref("DB")
	serves(first)
	r := s.Update(append(database(w, "2", all, allowingStop()), sim.Failing("Boom", 0).After(sorts...))...)
	equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
	serves(first)
	succeeds(w, s.Update(database(w, "3", all, allowingStop())...))
	serves(s.Ref("DB"))
	succeeds(w, s.Delete())
	w.Settle()
	restored()
}

func TestADatabaseKeepsItsVolumeInterfaceAndAddressThroughReplacementAndRollback(t *testing.T) {
	lagOrNot(t, func(w *sim.World) { replaceRollBackAndDelete(w, gearSorts...) })
}

func TestAHandOverSurvivesACrashAroundAnyWrite(t *testing.T) {
	for _, sort := range gearSorts {
		t.Run(sort, func(t *testing.T) {
			sim.CrashAtEachWrite(t, mighty(0), safely(func(w *sim.World) { replaceRollBackAndDelete(w, sort) }))
		})
	}
}

func TestWithoutAllowStopAReplacementFailsAtOnceAndNamesTheHolder(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		s := w.Stack("db")
		succeeds(w, s.Create(database(w, "1", []gear{g})...))
		first := s.Ref("DB")
		w.Sleep(time.Minute)
		w.ResetUsage()
		r := failsWith(w, s.Update(database(w, "2", []gear{g})...), first, g.id, "AllowStop")
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
		atMost(w, "time to fail", r.Reply().Took, time.Second)
		equal(w, "writes", len(w.Writes()), 0)
		g.heldBy(first)
	})
}

func TestTheSuccessorWaitsTenMinutesForTheHolderAndATimeoutNamesIt(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		ids, s := neighbours(w, 2), w.Stack("db")
		succeeds(w, s.Create(g.attachment(ids[0])))
		r := failsWith(w, s.Update(g.attachment(ids[1], sim.Props{"Timeout": "2m"})), ids[0], "running", "Timeout")
		equal(w, "status", r.Status, "UPDATE_ROLLBACK_COMPLETE")
		update := s.GoUpdate(g.attachment(ids[1], sim.Props{"Timeout": "15m"}))
		w.Sleep(10 * time.Minute)
		g.heldBy(ids[0])
		w.Home.Terminate(ids[0])
		g.wasHeldBy(succeeds(w, update.Wait()).Reply().At, ids[1])
		equal(w, "stops", len(w.Calls("StopInstances")), 0)
	})
}

func TestDeleteLeavesARunningInstanceItsDeviceAndALaterStackTakesItOver(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		ids := neighbours(w, 2)
		succeeds(w, w.Stack("db").Create(g.attachment(ids[0])))
		warned(w, w.Stack("db").Delete(), "left attached to "+ids[0])
		halt(w, ids[0])
		w.Sleep(time.Hour)
		g.heldBy(ids[0])
		succeeds(w, w.Stack("next").Create(g.attachment(ids[1])))
		g.heldBy(ids[1])
		areAll(w, "stopped", ids[0])
	})
}

func TestDeleteDetachesFromAStoppedInstanceAndDoesNotStartIt(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		id, restored := neighbours(w, 1)[0], asItWas(w)
		succeeds(w, w.Stack("db").Create(g.attachment(id, allowingStop())))
		halt(w, id)
		succeeds(w, w.Stack("db").Delete())
		restored()
		areAll(w, "stopped", id)
	})
}

func displaceAndRestore(w *sim.World, g gear) {
	ids := neighbours(w, 2)
	w.Home.AddAttachment(g.id, ids[0])
	restored := asItWas(w)
	succeeds(w, w.Stack("db").Create(g.attachment(ids[1], allowingStop(), sim.Props{"OnConflict": "replace"})))
	g.heldBy(ids[1])
	if g.property != "Address" {
		areAll(w, "stopped", ids[0])
	}
	succeeds(w, w.Stack("db").Delete())
	restored()
	areAll(w, "running", ids...)
}

func TestAForeignHolderIsDisplacedOnlyOnRequestAndGetsItsDeviceBack(t *testing.T) {
	onGear(t, gearSorts, displaceAndRestore)
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		ids := neighbours(w, 2)
		w.Home.AddAttachment(g.id, ids[0])
		failsWith(w, w.Stack("fail").Create(g.attachment(ids[1], allowingStop())), ids[0], "OnConflict")
		warned(w, w.Stack("warn").Create(g.attachment(ids[1], allowingStop(), sim.Props{"OnConflict": "warn"})), ids[0])
		succeeds(w, w.Stack("warn").Delete())
		succeeds(w, w.Stack("same").Create(g.attachment(ids[0], allowingStop())))
		failsWith(w, w.Stack("rival").Create(g.attachment(ids[1], sim.Props{"OnConflict": "replace"})), "stack same")
		succeeds(w, w.Stack("same").Delete())
		equal(w, "writes", len(w.Writes()), 0)
	})
}

func TestDisplacingSurvivesACrashAroundAnyWrite(t *testing.T) {
	for _, sort := range []string{"Volume", "Address"} {
		t.Run(sort, func(t *testing.T) {
			sim.CrashAtEachWrite(t, mighty(0), safely(func(w *sim.World) { displaceAndRestore(w, newGear(w, sort, 0, nil)) }))
		})
	}
}

func TestADisplacedHolderThatHasEndedDoesNotFailTheDelete(t *testing.T) {
	onGear(t, gearSorts, func(w *sim.World, g gear) {
		ids := neighbours(w, 2)
		w.Home.AddAttachment(g.id, ids[0])
		succeeds(w, w.Stack("db").Create(g.attachment(ids[1], allowingStop(), sim.Props{"OnConflict": "replace"})))
		w.Home.Terminate(ids[0])
		w.Sleep(time.Minute)
		warned(w, w.Stack("db").Delete(), "could not go back to "+ids[0])
		g.heldBy("")
		areAll(w, "running", ids[1])
	})
}

func TestAnUpdateCancelledAtAnyMomentHandsBackAndLeavesBothRunning(t *testing.T) {
	for after := time.Second; after < 50*time.Second; after += 3 * time.Second {
		t.Run(after.String(), func(t *testing.T) {
			onGear(t, pluggedSorts[:1], func(w *sim.World, g gear) {
				ids, s := neighbours(w, 2), w.Stack("db")
				succeeds(w, s.Create(g.attachment(ids[0]))) // AllowStop comes only with the update
				w.Sleep(time.Minute)
				update := s.GoUpdate(g.attachment(ids[1], allowingStop()), sim.Failing("Boom", time.Minute))
				w.Sleep(after)
				update.Cancel()
				equal(w, "status", update.Wait().Status, "UPDATE_ROLLBACK_COMPLETE")
				g.heldBy(ids[0])
				areAll(w, "running", ids...)
			})
		})
	}
}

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
