# What a release is made of: the belay command, and provider bundles that deploy without Go.

DIST ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/cli/cli.go)
BUNDLE = belay-provider-$(VERSION)-$(ARCH)
SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
# Python is needed anyway, and its archives keep a file's mode.
ZIP := python3 -m zipfile -c

.PHONY: dist bundle $(PLATFORMS:%=dist-%)

dist: ## Build the belay command for Linux, macOS and Windows, and the provider bundles, into dist/
	rm -f $(DIST)/belay-*.zip $(DIST)/belay-*.tar.gz
	$(MAKE) --no-print-directory bundle ARCH=arm64
	$(MAKE) --no-print-directory bundle ARCH=x86_64
	$(MAKE) --no-print-directory $(PLATFORMS:%=dist-%)
	cd $(DIST) && $(SHA256) belay-*.* > SHA256SUMS

$(PLATFORMS:%=dist-%): dist-%:
	mkdir -p $(DIST)/$*
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(LAMBDA_GO) go build -o $(DIST)/$*/ ./cmd/belay
	cp LICENSE $(DIST)/$*/
	cd $(DIST)/$* && $(if $(filter windows-%,$*),$(ZIP) ../belay-$(VERSION)-$*.zip,tar -czf ../belay-$(VERSION)-$*.tar.gz) *
	rm -r $(DIST)/$*

# The bundle's template takes only the processor that its functions were built for.
bundle: ## Build one provider bundle into dist/ (ARCH=arm64 or x86_64)
	$(if $(filter $(ARCH),arm64 x86_64),,$(error ARCH is "$(ARCH)": use arm64 or x86_64))
	rm -rf $(DIST)/$(BUNDLE) && mkdir -p $(addprefix $(DIST)/$(BUNDLE)/,functions stepfunctions examples)
	for fn in $(notdir $(wildcard functions/*)); do \
		GOOS=linux GOARCH=$(subst x86_64,amd64,$(ARCH)) $(LAMBDA_GO) go build -o $(DIST)/$(BUNDLE)/functions/bootstrap ./functions/$$fn && \
		(cd $(DIST)/$(BUNDLE)/functions && $(ZIP) $$fn.zip bootstrap && rm bootstrap) || exit; \
	done
	sed -e 's|CodeUri: functions/.*|&.zip|' -e 's|\[arm64, x86_64\]|[$(ARCH)]|' -e 's|Default: arm64|Default: $(ARCH)|' \
		template.yaml > $(DIST)/$(BUNDLE)/template.yaml
	cp stepfunctions/*.json $(DIST)/$(BUNDLE)/stepfunctions/
	cp examples/*.yaml $(DIST)/$(BUNDLE)/examples/
	cp LICENSE $(DIST)/$(BUNDLE)/
	cp docs/operations.md $(DIST)/$(BUNDLE)/README.md
	cd $(DIST)/$(BUNDLE) && $(SHA256) LICENSE README.md template.yaml */* > SHA256SUMS
	cd $(DIST) && $(ZIP) $(BUNDLE).zip $(BUNDLE) && rm -r $(BUNDLE)

# The install tests start local stacks of their own.
test-emulator: export BELAY_TOOLS = $(TOOLS)
test-emulator: export BELAY_SAM = $(SAM)
test-emulator: export BELAY_MINISTACK = $(MINISTACK)
