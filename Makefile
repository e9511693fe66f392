VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX    ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
# TESTFLAGS=-short samples the longest suites.
TESTFLAGS ?=
SHORT     := $(findstring -short,$(TESTFLAGS))

BUILD  := go build -ldflags='-s -w -X sluice/internal/buildinfo.Version=$(VERSION)'
# make lint vets everything, and a second pass over the dependencies would take minutes.
GOTEST := go test -count=1 -vet=off -timeout=40m -ldflags='-s -w' $(TESTFLAGS)
TOOLS  := $(CURDIR)/.tools
# Every suite's build tag, so that the linters see all code.
TAGS   := interop,faults,scale,install

export CGO_ENABLED := 0
export SLUICE_TEST_BIN := $(CURDIR)/bin
export PATH := $(TOOLS):$(PATH)
# Cached findings hold absolute paths, so a cache shared with another checkout reports that one's files.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

.PHONY: build programs install images dist demo lint tools clean histories \
	test test-race test-interop test-engine-29 test-sequences test-faults test-scale test-install \
	bench bench-field bench-runtimes bench-gates bench-routes bench-gateway bench-releases bench-scale bench-soak

build:
	$(BUILD) -o bin/ ./cmd/...

programs: build
	$(BUILD) -o bin/ ./test/demoapp

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/sluice bin/sluiced bin/sluice-gateway '$(DESTDIR)$(PREFIX)/bin'

images:
	GOOS=linux $(BUILD) -o bin/linux/ ./cmd/... ./test/demoapp
	deploy/images bin/linux

# An archive for each platform and, for Linux, a .deb, an .rpm and the gateway's image.
dist: $(TOOLS)/nfpm
	mkdir -p '$(DIST)'
	set -e; for platform in $(PLATFORMS); do \
		name=sluice-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o '$(DIST)'/$$name/ ./cmd/...; \
		if [ $${platform%/*} = linux ]; then deploy/packages/build '$(DIST)'/$$name '$(VERSION)' $${platform#*/} '$(DIST)'/$$name; fi; \
		cp -R README.md CHANGELOG.md LICENSE docs deploy '$(DIST)'/$$name; \
		tar -C '$(DIST)' -czf '$(DIST)'/$$name.tar.gz $$name; \
		rm -r '$(DIST)'/$$name; \
	done
	cd '$(DIST)' && $$(command -v sha256sum || echo shasum -a 256) sluice-$(VERSION)-*.* > SHA256SUMS

demo: programs
	$(BUILD) -o bin/ ./test/demo
	@bin/demo

lint: $(TOOLS)/golangci-lint $(TOOLS)/workflowcheck
	go vet -tags=$(TAGS) ./...
	GOGC=400 golangci-lint run --build-tags=$(TAGS)
	workflowcheck -test=false ./workflows

test: programs
	$(GOTEST) -parallel=4 ./...

# The race detector needs a C compiler. Much of sluiced runs only in a release, so some end-to-end stories are told
# with daemons that have it too. TESTFLAGS=-short leaves those out, since they mean compiling the Temporal server again.
RACE_SAMPLE := GoodIsPromoted|AControlRuns|AQuietService|ANewError|MigrationRunsOnce|ABusyService|ARenamed|BothPromotionModes
test-race: programs
	CGO_ENABLED=1 $(GOTEST) -race ./internal/gateway/... ./workflows \
		$(patsubst %,./internal/%/...,fleet ledger outside/docker preflight rollout server upkeep watch)
ifeq ($(SHORT),)
	CGO_ENABLED=1 $(BUILD) -race -o bin/race/ ./cmd/sluiced ./cmd/sluice-gateway
	cp bin/sluice bin/demoapp bin/race
	SLUICE_TEST_BIN=$(CURDIR)/bin/race $(GOTEST) -parallel=2 -run='$(RACE_SAMPLE)' ./test/e2e
endif

test-interop: programs $(TOOLS)/temporal $(TOOLS)/docker-compose-5 $(TOOLS)/h2spec
	test/packages prometheus prometheus-alertmanager chromium pebble docker-registry docker-compose postgresql mmdebstrap
	$(GOTEST) -tags=interop -parallel=3 $$(grep -rl --include='*_test.go' '^//go:build interop' cmd internal test | xargs -n1 dirname | sort -u | sed 's|^|./|')

# The end-to-end and Compose suites on Docker Engine 29 with the containerd store, and Compose 5. It needs root.
# TESTFLAGS=-short runs only the tests in which the engine or Compose makes most difference.
ENGINE_SAMPLE := $(if $(SHORT),-run='AnySequence|TestPull|TestABuild|TestUp|Django|ClonesOf|ClonesKeep')
ON_ENGINE_29 := test/private-engine $(TOOLS)/engine-29
ENGINE_29 := $(addprefix $(TOOLS)/,docker-compose-5 engine-29/dockerd engine-29/docker-buildx)
test-engine-29: programs $(ENGINE_29)
	test/packages docker-registry iproute2
	$(ON_ENGINE_29) $(GOTEST) -tags=interop -parallel=4 $(ENGINE_SAMPLE) ./test/compose
	$(ON_ENGINE_29) $(GOTEST) -parallel=4 $(ENGINE_SAMPLE) ./test/e2e

# More seeds of the random Compose tests, with real prunes, on engines of their own: the machine's version and 29.
SEEDS ?= 5
RANDOM_TESTS := $(GOTEST) -timeout=0 -tags=interop -parallel=1 -run='AnySequence|ClonesOf' ./test/compose
test-sequences: programs $(ENGINE_29)
	test/packages docker-registry docker-compose iproute2
	SLUICE_TEST_SEEDS=$(SEEDS) test/private-engine "$$(dirname "$$(command -v dockerd)")" $(RANDOM_TESTS)
	SLUICE_TEST_SEEDS=$(SEEDS) $(ON_ENGINE_29) $(RANDOM_TESTS)

test-faults: programs $(TOOLS)/temporal
	test/packages nginx-light iproute2 mmdebstrap
	$(GOTEST) -tags=faults -parallel=6 ./test/faults

test-scale: programs $(TOOLS)/temporal
	test/packages postgresql iproute2 openssh-client openssh-server
	$(GOTEST) -tags=scale ./test/scale

test-install: programs $(TOOLS)/nfpm $(TOOLS)/docker-compose-5
	test/packages mmdebstrap rpm
	$(GOTEST) -tags=install ./test/install

# Adds a history to the replay test for each path through the workflows that it lacks.
histories: programs $(TOOLS)/temporal
	SLUICE_TEST_HISTORIES=$(CURDIR)/workflows/testdata $(GOTEST) -short -tags=faults -p=1 -parallel=4 ./test/e2e ./test/faults

# One at a time, even under -j, since each needs the machine to itself.
bench:
	$(MAKE) -j1 bench-field bench-runtimes bench-gates bench-routes bench-gateway bench-releases bench-scale bench-soak

# FIELDFLAGS='-stories=cache,leak -repeat=5 -bake=3m' chooses stories, repeats them and shortens the plan.
bench-field: programs
	go run ./test/bench/field $(FIELDFLAGS)

# Two runtimes at a time, in about 20 minutes each: forty services at once starve two cores.
bench-runtimes: programs
	test/packages mmdebstrap
	status=0; for runtimes in jvm,php node,django; do \
		go run ./test/bench/field -stories=$$runtimes -repeat=10 $(FIELDFLAGS) || status=1; \
	done; exit $$status

bench-gates:
	go run ./test/bench/gates

bench-routes:
	test/packages python3-django python3-httpbin
	go run ./test/bench/routes

bench-gateway: programs $(TOOLS)/caddy
	test/packages nginx-light haproxy wrk nghttp2-client
	go run ./test/bench/gateway

bench-releases: programs
	go run ./test/bench/releases
	go run ./test/bench/releases -features

bench-soak: programs
	go run ./test/bench/releases -soak=2h

bench-scale: programs
	go run ./test/bench/releases -services=20
	go run ./test/bench/releases -services=200
	go run ./test/bench/releases -ledger=100000

clean:
	rm -rf bin dist .tools

# Tools are built by exact version, outside the product's go.mod. Those that do little work are not
# optimised, which nearly halves their build.
HASTY := -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w'
tools: $(addprefix $(TOOLS)/,temporal docker-compose-5 h2spec) $(ENGINE_29)
$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install -ldflags='-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
$(TOOLS)/caddy:
	GOBIN=$(TOOLS) go install -ldflags='-s -w' github.com/caddyserver/caddy/v2/cmd/caddy@v2.11.9
$(TOOLS)/workflowcheck:
	GOBIN=$(TOOLS) go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
$(TOOLS)/nfpm:
	GOBIN=$(TOOLS) go install -ldflags='-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
# h2spec has no go.mod, so its dependencies' versions are given here.
$(TOOLS)/h2spec:
	mkdir -p $(TOOLS)/h2spec-module
	cd $(TOOLS)/h2spec-module && echo 'module h2spec' > go.mod && go get -tool github.com/summerwind/h2spec/cmd/h2spec@v2.2.1+incompatible \
		golang.org/x/net@v0.59.0 github.com/spf13/cobra@v1.10.2 github.com/fatih/color@v1.19.0 && \
		go build -ldflags='-s -w' -o $@ github.com/summerwind/h2spec/cmd/h2spec
$(TOOLS)/temporal:
	GOBIN=$(TOOLS) go install $(HASTY) github.com/temporalio/cli/cmd/temporal@v1.5.1
# Compose's go.mod has directives that go install refuses, so it is built from a module of its own.
$(TOOLS)/docker-compose-5:
	mkdir -p $(TOOLS)/compose
	cd $(TOOLS)/compose && echo 'module compose' > go.mod && go get -tool github.com/docker/compose/v5/cmd@v5.5.0 && \
		go build $(HASTY) -o $@ github.com/docker/compose/v5/cmd
# Docker Engine 29, for tests that start an engine of their own. It is kept off the PATH, where it would hide the
# machine's. It and containerd need different versions of OpenTelemetry, so each is built from a module of its own.
ENGINE_TAGS := exclude_graphdriver_btrfs no_libnftables no_cri no_btrfs no_devmapper no_zfs no_aufs
build-engine-part = mkdir -p $@.module && cd $@.module && echo 'module engine' > go.mod && go get -tool $(1) && \
	go build $(HASTY) -tags='$(ENGINE_TAGS)' $(or $(2),-o $(@D)/) tool
$(TOOLS)/engine-29/dockerd: | $(TOOLS)/engine-29/containerd
	$(call build-engine-part,$(patsubst %,github.com/moby/moby/v2/cmd/%@v2.0.0-beta.18,dockerd docker-proxy))
# Compose refuses a buildx that does not know its version.
$(TOOLS)/engine-29/docker-buildx:
	$(call build-engine-part,github.com/docker/buildx/cmd/buildx@v0.36.1,-ldflags='-s -w -X github.com/docker/buildx/version.Version=v0.36.1' -o $@)
$(TOOLS)/engine-29/containerd:
	$(call build-engine-part,$(patsubst %,github.com/containerd/containerd/v2/cmd/%@v2.4.3,containerd containerd-shim-runc-v2))
