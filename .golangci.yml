version: "2"

run:
  build-tags: [emulator, cdk, moto]
  allow-parallel-runners: true

linters:
  default: standard
  enable: [errorlint, gocritic, revive, unparam]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
