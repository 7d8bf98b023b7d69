# Other people's programs: the peers that Belay is timed against, and moto.

PEERS := $(call venv,peers)/terraform
PEERS_FLAGS ?=

.PHONY: bench-peers test-moto

$(PEERS):
	@command -v micromamba >/dev/null || { echo "make bench-peers needs micromamba, to install the peers from conda-forge" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(dir $(@D)) --override-channels --channel conda-forge --file mk/requirements-peers.txt

bench-peers: $(PEERS) local ## Time Belay, Ansible, the AWS CLI and Terraform on the same work (needs micromamba)
	go build -buildvcs=false -o .local/bin/peers ./internal/sim/peers
	.local/bin/peers -peers $(dir $(<D)) $(PEERS_FLAGS)
	go run ./internal/sim/peers/chart docs/performance.svg

TEST_TARGETS += test-moto

test-moto: $(MOTO) ## Run the Classic and route scenarios against moto (RUN=pattern)
	MOTO=$(MOTO) go test -tags moto -count 1 -run '$(RUN)' ./internal/sim/moto
