# The local stack: MiniStack, a proxy in front of it, and template.yaml on top.

DEV := .local/bin/local
LOCAL_BUILD := .local/build/template.yaml
# Runs the command that follows it against the local stack.
LOCAL_ENV := . .local/env &&

# MiniStack runs the functions as processes on this machine.
HOST_ARCH := $(subst amd64,x86_64,$(shell go env GOHOSTARCH))
FUNCTION_SOURCES := $(shell find functions internal stepfunctions -path internal/sim -prune -o -type f ! -name '*_test.go' -print)

.PHONY: $(DEV) local local-down invoke demo test-emulator bench-process

# Go knows better than make whether this is up to date.
$(DEV):
	@go build -buildvcs=false -o $@ ./internal/sim/cmd/local

$(LOCAL_BUILD): template.yaml go.mod $(FUNCTION_SOURCES) | $(SAM)
	@echo "Building the functions with SAM CLI, which takes a few minutes the first time"
	@mkdir -p .local && $(SAM_BUILD) --build-dir $(@D) --parameter-overrides Architecture=$(HOST_ARCH) \
		>.local/build.log 2>&1 || { cat .local/build.log; exit 1; }
ifneq ($(shell go env GOHOSTOS),linux)
	for fn in CustomResource InstanceEvent Reconcile Sweep; do \
		$(LAMBDA_GO) go build -o $(@D)/$${fn}Function/bootstrap ./functions/$$(echo $$fn | tr A-Z a-z) || exit; \
	done
endif

local: $(DEV) $(LOCAL_BUILD) $(SAM) $(MINISTACK) ## Start the local stack and deploy the provider on it (HEALTH_DELAY=3)
	@$(DEV) up --ministack $(MINISTACK) --sam $(SAM) --architecture $(HOST_ARCH)

local-down: ## Stop the local stack
	@if [ -x $(DEV) ]; then $(DEV) down; fi

invoke: local $(RIE) ## Invoke one function without Docker (FN=sweep EVENT=events/sweep.json)
	@$(DEV) invoke --rie $(RIE) '$(FN)' '$(EVENT)'

demo: local ## Watch Belay attach servers and a fleet on the local stack
	@$(DEV) demo

# The packages that have a test with the tag.
EMULATOR_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build emulator' ./cmd ./internal ./infra ./events 2>/dev/null)))

test-emulator: local $(RIE) ## Run the tests that need the local stack (RUN=pattern)
	RIE=$(RIE) go test -tags emulator -count 1 -p 1 -parallel 8 -timeout 20m -run '$(RUN)' $(EMULATOR_PACKAGES)

bench-process: local ## Measure start_ms and rss_mb on real processes, into .local/bench.json
	@$(DEV) bench
