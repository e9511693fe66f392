-- +goose Up
-- Browser logins are kept here so that they hold on every replica and across restarts.
CREATE TABLE logins (
    secret_hash TEXT PRIMARY KEY,
    kind        TEXT NOT NULL,
    token_hash  TEXT NOT NULL,
    expires_at  BIGINT NOT NULL
);
