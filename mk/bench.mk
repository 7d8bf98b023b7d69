.PHONY: bench

# Other files in mk/ add measurements that need more than Go to BENCH_TARGETS.
bench: ## Measure speed and cost, print the table and write .local/bench.json
	go test -tags bench -count 1 -p 1 -timeout 30m -run '^TestSpeed' $$(grep -rl --include '*_test.go' '^func TestSpeed' cmd infra internal | xargs -n 1 dirname | sort -u | sed 's|^|./|')
	@[ -e .local/env ] || trap '$(MAKE) --no-print-directory local-down' EXIT; \
	for target in bench-process $(BENCH_TARGETS); do $(MAKE) --no-print-directory $$target || exit; done
	@go run ./internal/sim/bench/table
