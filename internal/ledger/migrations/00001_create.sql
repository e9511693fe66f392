-- +goose Up
-- Times are microseconds since 1970, and structured values are JSON, so that one schema serves SQLite and PostgreSQL.
CREATE TABLE services (
    name         TEXT PRIMARY KEY,
    epoch        BIGINT NOT NULL DEFAULT 0,
    holder       TEXT NOT NULL DEFAULT '',
    holder_run   TEXT NOT NULL DEFAULT '',
    live         TEXT NOT NULL DEFAULT '{}',
    live_release TEXT NOT NULL DEFAULT '',
    past         TEXT NOT NULL DEFAULT '[]',
    originals    TEXT NOT NULL DEFAULT '{}',
    drift        TEXT NOT NULL DEFAULT '',
    turn         BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE releases (
    id          TEXT PRIMARY KEY,
    service     TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    request     TEXT NOT NULL,
    phase       TEXT NOT NULL,
    outcome     TEXT NOT NULL DEFAULT '',
    reason      TEXT NOT NULL DEFAULT '',
    baseline    TEXT NOT NULL DEFAULT '{}',
    canary      TEXT NOT NULL DEFAULT '{}',
    plan        TEXT NOT NULL DEFAULT '{}',
    step        BIGINT NOT NULL DEFAULT 0,
    percent     DOUBLE PRECISION NOT NULL DEFAULT 0,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL DEFAULT 0,
    progress    TEXT NOT NULL DEFAULT '{}',
    checkpoint  TEXT NOT NULL DEFAULT '{}',
    canary_log  TEXT NOT NULL DEFAULT '',
    preview     TEXT NOT NULL,
    replaced    TEXT NOT NULL DEFAULT ''
);
CREATE INDEX releases_by_time ON releases (started_at);
-- With step in the index, a review counts releases without reading them.
CREATE INDEX releases_by_service ON releases (service, started_at, step);
CREATE INDEX releases_open ON releases (service, started_at) WHERE ended_at = 0;

CREATE TABLE events (
    release_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    once       TEXT NOT NULL,
    at         BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    message    TEXT NOT NULL,
    actor      TEXT NOT NULL,
    percent    DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (release_id, seq),
    UNIQUE (release_id, once)
);

CREATE TABLE samples (
    release_id TEXT NOT NULL,
    at         BIGINT NOT NULL,
    sample     TEXT NOT NULL,
    PRIMARY KEY (release_id, at)
);

CREATE TABLE firings (
    release_id  TEXT NOT NULL,
    gate        TEXT NOT NULL,
    action      TEXT NOT NULL,
    service     TEXT NOT NULL,
    version     TEXT NOT NULL,
    at          BIGINT NOT NULL,
    report      TEXT NOT NULL,
    false_alarm BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (release_id, gate, action)
);
CREATE INDEX firings_by_time ON firings (at);
CREATE INDEX firings_by_service ON firings (service, at);

CREATE TABLE versions (
    service  TEXT NOT NULL,
    name     TEXT NOT NULL,
    version  TEXT NOT NULL,
    PRIMARY KEY (service, name)
);

CREATE TABLE pulls (
    host     TEXT NOT NULL,
    image_id TEXT NOT NULL,
    service  TEXT NOT NULL,
    image    TEXT NOT NULL,
    PRIMARY KEY (host, image_id)
);

CREATE TABLE blocks (
    service    TEXT NOT NULL,
    name       TEXT NOT NULL,
    version    TEXT NOT NULL,
    reason     TEXT NOT NULL,
    release_id TEXT NOT NULL,
    actor      TEXT NOT NULL,
    at         BIGINT NOT NULL,
    PRIMARY KEY (service, name)
);
CREATE INDEX blocks_by_time ON blocks (at);

CREATE TABLE audit (
    service TEXT NOT NULL,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_service ON audit (service, at);

CREATE TABLE outbox (
    sink       TEXT NOT NULL,
    service    TEXT NOT NULL,
    turn       BIGINT NOT NULL,
    release_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    attempts   BIGINT NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (sink, service, turn)
);

CREATE TABLE memos (
    sink       TEXT NOT NULL,
    release_id TEXT NOT NULL,
    memo       TEXT NOT NULL,
    PRIMARY KEY (sink, release_id)
);

-- Browser logins are kept here so that they hold on every replica and across restarts.
CREATE TABLE logins (
    secret_hash TEXT PRIMARY KEY,
    kind        TEXT NOT NULL,
    token_hash  TEXT NOT NULL,
    expires_at  BIGINT NOT NULL
);
