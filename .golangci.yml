version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sluice/]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
