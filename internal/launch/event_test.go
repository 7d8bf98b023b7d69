package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func samples(tb testing.TB) map[string][]byte {
	tb.Helper()
	paths, _ := filepath.Glob("../../events/instanceevent-*.json")
	all := map[string][]byte{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		all[filepath.Base(path)] = text
	}
	if len(all) == 0 {
		tb.Fatal("there are no samples")
	}
	return all
}

func TestEverySampleEventNamesItsInstanceInItsOwnRegionOnly(t *testing.T) {
	for name, text := range samples(t) {
		if h, ok := parseEvent(text, "us-east-1"); !ok || !strings.Contains(string(text), h.Instance) {
			t.Errorf("%s gives %+v, %t", name, h, ok)
		}
		if _, ok := parseEvent(text, "eu-west-1"); ok {
			t.Errorf("%s is taken in another Region", name)
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if h, ok := parseEvent(text, "us-east-1"); ok && (!strings.HasPrefix(h.key(), "i-") || len(h.key()) > 128) {
			t.Fatalf("the hint's key is %q", h.key())
		}
	})
}
