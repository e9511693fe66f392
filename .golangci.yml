version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # The layers of docs/architecture.md, from the top. Each is denied those above it.
      rules:
        product:
          files: ["**/cmd/**", "**/internal/**", "**/workflows/**", "**/activities/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/test}, {pkg: sluice/cmd}]
        workflows:
          files: ["**/internal/**", "**/workflows/**", "**/activities/**", "!**/internal/cli/**", "!**/internal/server/**", "!$test"]
          list-mode: lax
          allow: [sluice/internal/server/api]
          deny: [{pkg: sluice/internal/cli}, {pkg: sluice/internal/server}]
        activities:
          files: ["**/internal/**", "**/activities/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/workflows}]
        roster:
          files: ["**/internal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/activities}]
        rollout:
          files: ["**/internal/**", "!**/internal/{preflight,rollout,upkeep,watch}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/internal/preflight}, {pkg: sluice/internal/rollout}]
        gateways:
          files: ["**/internal/gateway/**", "**/internal/fleet/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/internal/roster}, {pkg: sluice/internal/onboard}]
        systems:
          files: ["**/internal/{outside,ledger}/**", "!$test"]
          list-mode: lax
          allow: [sluice/internal/gateway/route, sluice/internal/gateway/api]
          deny: [{pkg: sluice/internal/roster}, {pkg: sluice/internal/onboard}, {pkg: sluice/internal/fleet}, {pkg: sluice/internal/gateway}]
        shared:
          files: ["**/internal/{bake,config,auth,gateway/api,server/api}/**", "!$test"]
          list-mode: lax
          allow: [sluice/internal/release, sluice/internal/gateway/route, sluice/internal/gate$, sluice/internal/gate/, sluice/internal/gateway/routing, sluice/internal/plain, sluice/internal/timespan, sluice/internal/secret, sluice/internal/gateway/api, sluice/internal/server/api, sluice/internal/auth]
          deny: [{pkg: sluice/}]
        pure:
          files: ["**/internal/{release,gate,gateway/route,gateway/routing,plain,timespan,secret}/**", "!$test"]
          list-mode: lax
          allow: [sluice/internal/release, sluice/internal/gateway/route, sluice/internal/gate$, sluice/internal/gate/, sluice/internal/gateway/routing, sluice/internal/plain, sluice/internal/timespan, sluice/internal/secret]
          deny: [{pkg: sluice/}]
        light:
          files: ["**/cmd/{sluice,sluice-gateway}/**", "**/internal/{cli,gateway,config,auth,server/api,release,gate}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: go.temporal.io}, {pkg: github.com/docker/docker}, {pkg: sluice/internal/outside}, {pkg: sluice/internal/roster}, {pkg: sluice/internal/ledger}]
    misspell:
      ignore-rules: [cancelled, cancelling, mosquitto]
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
