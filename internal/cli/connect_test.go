package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-aws/belay/internal/cli"
)

func TestAProfilesRoleIsAssumedAtTheGivenEndpoint(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			t.Errorf("a call was meant for %s", r.Host)
		}
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>"+r.FormValue("Action")+" arrived</Message></Error></ErrorResponse>", http.StatusForbidden)
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "config")
	profiles := "[profile role]\nregion=us-east-1\nrole_arn=arn:aws:iam::000000000000:role/x\nsource_profile=keys\n" +
		"[profile keys]\naws_access_key_id=test\naws_secret_access_key=test\n"
	if err := os.WriteFile(file, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || strings.EqualFold(name, "NO_PROXY") {
			t.Setenv(name, "")
		}
	}
	// The server is the proxy too, so that a call to any other host ends there.
	for name, value := range map[string]string{"HTTPS_PROXY": server.URL, "AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	out, code := new(world).run(cli.Env{Connect: cli.Connect}, "status", "--profile", "role", "--endpoint-url", server.URL)
	if code != 3 || !strings.Contains(out, "AssumeRole arrived") {
		t.Errorf("exit code %d: %s", code, out)
	}
}
