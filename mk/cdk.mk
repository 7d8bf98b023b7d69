# The CDK constructs in infra/ and the example app in examples/cdk. These need Node.

CDK_VERSION := 2.1149.0
CDK := $(TOOLS)/cdk-$(CDK_VERSION)/node_modules/.bin/cdk

TEST_TARGETS += test-cdk

.PHONY: synth test-cdk

$(CDK):
	npm install --silent --no-audit --no-fund --prefix $(TOOLS)/cdk-$(CDK_VERSION) aws-cdk@$(CDK_VERSION)

# With no credentials in reach, the CLI asks AWS nothing.
synth: $(CDK) $(CFN_LINT) ## Synthesise the CDK examples into cdk.out, checked by cdk-nag and cfn-lint
	unset $$(env | grep -o '^AWS_[A-Z0-9_]*'); \
	AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_EC2_METADATA_DISABLED=true \
		CDK_DISABLE_VERSION_CHECK=true ARCH=$(ARCH) $(CDK) synth --quiet --strict --no-lookups --no-notices
	$(CFN_LINT) cdk.out/*.template.json

# For this machine's processor, whose build the local stack has already paid for.
test-cdk: local $(CDK) ## Test the CDK constructs, and deploy an example on the local stack (RUN=pattern)
	$(MAKE) --no-print-directory synth ARCH=$(HOST_ARCH)
	CDK=$(CDK) go test -tags cdk -count 1 -timeout 20m -run '$(RUN)' ./infra/... ./examples/cdk
