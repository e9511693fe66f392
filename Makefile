VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
LDFLAGS := -s -w -X sluice/internal/buildinfo.Version=$(VERSION)
TOOLS   := $(CURDIR)/.tools
# Every suite's build tag, so that the linters see all code.
TAGS    := interop,faults,scale,install
GOTEST  := go test -count=1 -timeout=25m

export CGO_ENABLED := 0
export SLUICE_TEST_BIN := $(CURDIR)/bin
export PATH := $(TOOLS):$(PATH)

.PHONY: build install demo test test-race test-interop lint bench-gates bench-gateway clean programs

build:
	go build -ldflags='$(LDFLAGS)' -o bin/ ./cmd/...

programs: build
	go build -ldflags='-s -w' -o bin/ ./test/demoapp

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/sluice bin/sluiced bin/sluice-gateway '$(DESTDIR)$(PREFIX)/bin'

demo: programs
	go build -o bin/ ./test/demo
	@bin/demo

test: programs
	$(GOTEST) ./...

# The race detector needs a C compiler.
test-race:
	CGO_ENABLED=1 $(GOTEST) -race ./internal/gateway/... ./internal/proxy/... ./internal/routing/...

test-interop: programs $(TOOLS)/temporal
	test/packages prometheus prometheus-alertmanager chromium pebble docker-registry docker-compose postgresql
	$(GOTEST) -tags=interop -p=1 $$(grep -rl --include='*_test.go' '^//go:build interop' . | xargs -n1 dirname | sort -u)

lint: $(TOOLS)/golangci-lint $(TOOLS)/workflowcheck
	go vet -tags=$(TAGS) ./...
	golangci-lint run --build-tags=$(TAGS)
	workflowcheck -test=false -config=workflows/workflowcheck.yaml ./workflows

bench-gates:
	go run ./test/bench/gates

bench-gateway: programs
	test/packages nginx-light haproxy caddy wrk nghttp2-client
	go run ./test/bench/gateway

clean:
	rm -rf bin dist .tools

# Tools are built by exact version, outside the product's go.mod.
$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
$(TOOLS)/workflowcheck:
	GOBIN=$(TOOLS) go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
$(TOOLS)/temporal:
	GOBIN=$(TOOLS) go install github.com/temporalio/cli/cmd/temporal@v1.5.1
