package proxy

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
)

func (p *Proxy) handleLocal() {
	p.own.HandleFunc("GET /_local/calls", func(w http.ResponseWriter, _ *http.Request) {
		counts := map[string]int{"throttled": p.model.Counts().Throttled}
		p.mu.Lock()
		defer p.mu.Unlock()
		maps.Copy(counts, p.calls)
		writeJSON(w, counts)
	})
	p.own.HandleFunc("POST /_local/settings", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if err := p.settings.Set(r.URL.Query()); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	p.own.HandleFunc("GET /_local/delays", func(w http.ResponseWriter, r *http.Request) {
		seconds := map[string]float64{}
		for _, member := range r.URL.Query()["id"] {
			seconds[member] = p.timings().delay(member).Seconds()
		}
		writeJSON(w, seconds)
	})
	p.own.HandleFunc("PUT /_local/replies/{id}", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // whoever reads a cut reply will notice
		p.mu.Lock()
		defer p.mu.Unlock()
		p.replies[r.PathValue("id")] = body
	})
	p.own.HandleFunc("GET /_local/replies/{id}", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if body, ok := p.replies[r.PathValue("id")]; ok {
			writeJSON(w, json.RawMessage(body))
		} else {
			http.NotFound(w, r)
		}
	})
	p.own.HandleFunc("POST /_local/resources/{region}", func(_ http.ResponseWriter, r *http.Request) {
		p.region(r.PathValue("region")).provision(p.ctx, r.Body)
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // only a caller who has left causes an error
}
