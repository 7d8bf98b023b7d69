package soak

import (
	"encoding/json"
	"iter"
	"reflect"
	"slices"
)

// Shrink returns a history that still fails, and from which no single step,
// fault, member or setting can be taken.
func Shrink(h History, fails func(History) bool) History {
	for smaller := true; smaller; {
		smaller = false
		for n := 0; ; n++ {
			candidate := h.clone()
			if !simplify(&candidate, n) {
				break
			}
			if candidate.possible() && fails(candidate) {
				h, smaller = candidate, true
				n--
			}
		}
	}
	return h
}

// possible reports whether the stage has what each of a history's resources needs.
func (h History) possible() bool {
	impossible := func(r Resource) bool {
		return r.ReadyTag && h.ReadyAfter == 0 || (r.Kind == Sharer || r.Kind == SharerRule) && !h.MultiAttach
	}
	return !slices.ContainsFunc(h.Steps, func(s Step) bool { return slices.ContainsFunc(s.Template, impossible) })
}

func (h History) clone() (twin History) {
	data, _ := json.Marshal(h) // it is plain data
	_ = json.Unmarshal(data, &twin)
	return twin
}

// simplify makes the nth of a history's possible cuts, if it has so many.
func simplify(h *History, n int) bool {
	for _, part := range []any{&h.Steps, &h.Setting} {
		for cut := range cuts(reflect.ValueOf(part).Elem()) {
			if n--; n < 0 {
				cut()
				return true
			}
		}
	}
	return false
}

// cuts yields each way to drop a list's entry, or to unset a number, a flag or a Floor.
func cuts(v reflect.Value) iter.Seq[func()] {
	var all []func()
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.Slice:
		for i := v.Len() - 1; i >= 0; i-- {
			// The entries of a list of numbers mean something only together.
			if v.Type().Elem().Kind() != reflect.Int || v.Len() > 1 {
				all = append(all, func() { v.Set(reflect.AppendSlice(v.Slice(0, i), v.Slice(i+1, v.Len()))) })
			}
			if v.Type().Elem().Kind() != reflect.Int {
				parts = append(parts, v.Index(i))
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, v.Field(i))
		}
	}
	optional := v.Kind() == reflect.Bool || v.Kind() == reflect.Int || v.Type() == reflect.TypeFor[Floor]()
	if optional && !v.IsZero() {
		all = append(all, v.SetZero)
	}
	for _, part := range parts {
		all = slices.AppendSeq(all, cuts(part))
	}
	return slices.Values(all)
}
