package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// forms check and normalise the texts that are not references.
var forms = map[string]func(string) (string, error){
	"region":      pattern(`[a-z]{2,4}(-[a-z]+)+-\d+`, strings.ToLower, "a Region, such as us-east-1"),
	"zone":        pattern(`all|[a-z][a-z0-9]*(-[a-z0-9]+)+`, strings.ToLower, "an Availability Zone, such as us-east-1a, or all"),
	"hook":        pattern(`[A-Za-z0-9_/-]+`, strings.TrimSpace, "a lifecycle hook's name, of letters, digits, -, _ and /"),
	"logical":     pattern(`[A-Za-z0-9]+`, strings.TrimSpace, "the logical id itself, of letters and digits, with no !Ref"),
	"device":      pattern(`(/dev/)?(sd|xvd|hd)[a-z]{1,2}\d{0,2}`, strings.ToLower, "a device name, such as /dev/sdf or xvdf"),
	"destination": destination,
	"probe":       probe,
	"tagkey":      writableTagKey,
}

func pattern(expression string, normalise func(string) string, wanted string) func(string) (string, error) {
	form := regexp.MustCompile("^(?:" + expression + ")$")
	return func(text string) (string, error) {
		if normal := normalise(text); form.MatchString(normal) {
			return normal, nil
		}
		return "", fmt.Errorf("received %s: give %s", quote(text), wanted)
	}
}

var prefixListName = regexp.MustCompile(`^[A-Za-z][^:/$]*$`)

// destination returns a CIDR block as EC2 stores it, or a prefix list.
func destination(text string) (string, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked().String(), nil
	}
	if ip, err := netip.ParseAddr(text); err == nil {
		return "", fmt.Errorf("%s has no prefix length: for that one address write %s", quote(text), netip.PrefixFrom(ip, ip.BitLen()))
	}
	isID := ec2ID.MatchString(text)
	switch lower := strings.ToLower(text); {
	case isID && strings.HasPrefix(lower, "pl-"):
		return lower, nil
	case isARN(text) && strings.Contains(text, ":prefix-list/"), !isID && prefixListName.MatchString(text):
		return text, nil
	}
	return "", fmt.Errorf("received %s: give a CIDR block, such as 0.0.0.0/0 or ::/0, or a prefix list", quote(text))
}

var probeForm = regexp.MustCompile(`(?i)^(tcp|ssl|https?):(\d{1,5})(/\S*)?$`)

// probe returns a Classic health check's target as AWS spells it.
func probe(text string) (string, error) {
	if parts := probeForm.FindStringSubmatch(text); parts != nil {
		protocol, path := strings.ToUpper(parts[1]), parts[3]
		port, _ := strconv.Atoi(parts[2])
		if port >= 1 && port <= 65535 && strings.HasPrefix(protocol, "HTTP") == (path != "") {
			return fmt.Sprintf("%s:%d%s", protocol, port, path), nil
		}
	}
	return "", fmt.Errorf("received %s: write TCP:port, SSL:port, HTTP:port/path or HTTPS:port/path", quote(text))
}

func writableTagKey(text string) (string, error) {
	if utf8.RuneCountInString(text) > 128 || strings.HasPrefix(strings.ToLower(text), "aws:") {
		return "", fmt.Errorf("the tag %s cannot be set: choose a key of at most 128 characters that does not begin with aws", quote(text))
	}
	return text, nil
}
