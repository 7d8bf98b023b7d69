# Pinned tools, installed on first use. Each variable is both the command and
# the prerequisite that installs it. Checkouts can share one TOOLS folder.
TOOLS ?= .tools
override TOOLS := $(abspath $(TOOLS))

GOLANGCI_VERSION := v2.15.0
RIE_VERSION := v0.0.0-20261030222936-bef5c4ba774d

# A tool's folder is named after its pins, so changing a pin installs afresh.
# MiniStack and SAM CLI need different versions of the same libraries.
venv = $(TOOLS)/$(1)-$(firstword $(shell cksum < mk/requirements-$(1).txt))/bin
SAM_BIN := $(call venv,sam)
MINISTACK_BIN := $(call venv,ministack)

SAM := $(SAM_BIN)/sam
CFN_LINT := $(SAM_BIN)/cfn-lint
MINISTACK := $(MINISTACK_BIN)/ministack
MOTO := $(call venv,moto)/moto_server
PYTHON := $(MINISTACK_BIN)/python
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
RIE := $(TOOLS)/rie-$(RIE_VERSION)/aws-lambda-rie

$(SAM) $(MINISTACK) $(MOTO):
	python3 -m venv --clear $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check -r mk/requirements-$(@F:_server=).txt

$(CFN_LINT): | $(SAM)
$(PYTHON): | $(MINISTACK)

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(RIE):
	GOBIN=$(@D) go install github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@$(RIE_VERSION)
