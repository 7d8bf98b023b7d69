package account

import (
	"encoding/json"
	"fmt"
	"time"
)

// Event is an event on a Region's default bus.
type Event struct {
	Region, Source, DetailType string
	JSON                       json.RawMessage // the whole envelope
}

type object = map[string]any

func (r *Region) emit(source, detailType string, detail object, resources ...string) {
	a := r.a
	if a.opts.OnEvent == nil || a.cause.past {
		return
	}
	event := Event{r.name, source, detailType, must(json.Marshal(object{
		"version": "0", "id": r.uuid(), "detail-type": detailType, "source": source, "account": a.opts.ID,
		"time": a.now.UTC().Format(time.RFC3339), "region": r.name, "resources": resources, "detail": detail,
	}))}
	a.outbox = append(a.outbox, func() { a.opts.OnEvent(event) })
}

func (r *Region) uuid() string {
	n := r.next("uuid")
	h := fmt.Sprintf("%016x%016x", r.a.draw(r.name, "high", n), r.a.draw(r.name, "low", n))
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}
