package scenario

import (
	"testing"
	"time"

	"github.com/belay-aws/belay/internal/sim"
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
	for _, sort := range []string{"Volume", "Address"} {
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
	for _, sort := range []string{"NetworkInterface", "Address"} {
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

func TestAllowStopEndsWithTheRollbackOfTheUpdateThatSetIt(t *testing.T) {
	onGear(t, pluggedSorts, func(w *sim.World, g gear) {
		ids, s := neighbours(w, 2), w.Stack("db")
		succeeds(w, s.Create(g.attachment(ids[0])))
		halt(w, ids[0])
		equal(w, "status", s.Update(g.attachment(ids[1], allowingStop()), sim.Failing("Boom", 0).After("Data")).Status, "UPDATE_ROLLBACK_COMPLETE")
		g.heldBy(ids[0])
		equal(w, "start", w.Home.Start(ids[0]), nil)
		w.Sleep(time.Minute)
		w.ResetUsage()
		warned(w, s.Delete(), "left attached to "+ids[0])
		equal(w, "writes", len(w.Writes()), 0)
		areAll(w, "running", ids...)
	})
}
