package local

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestNothingOfTheCallersAWSSettingsGetsThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("template.yaml", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(".local", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL_EC2", "AWS_CONFIG_FILE"} {
		t.Setenv(name, "the-callers-own")
	}
	s := &Stack{Endpoint: "http://127.0.0.1:1"}
	if err := s.writeEnv(); err != nil {
		t.Fatal(err)
	}
	shell, err := exec.Command("sh", "-c", ". .local/env && env | grep ^AWS_").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string]string{"a shell": string(shell), "a started process": strings.Join(s.Environ(), "\n")} {
		if strings.Contains(got, "the-callers-own") || !strings.Contains(got, "AWS_ENDPOINT_URL="+s.Endpoint) || !strings.Contains(got, "AWS_EC2_METADATA_DISABLED=true") {
			t.Errorf("%s has:\n%s", name, got)
		}
	}
}
