# The belay command.

.PHONY: cli install

cli: ## Build the belay command into bin/
	go build -o bin/ ./cmd/belay

install: ## Install the belay command with go install
	go install ./cmd/belay
