-- +goose Up
-- The service's settings as preflight found them. They are dropped when the release ends.
ALTER TABLE releases ADD COLUMN settings TEXT NOT NULL DEFAULT 'null';
-- The number of the last watch to store its progress, so that one which has been replaced cannot.
ALTER TABLE releases ADD COLUMN watch BIGINT NOT NULL DEFAULT 0;
-- What became of the migration and the workers.
ALTER TABLE releases ADD COLUMN parts TEXT NOT NULL DEFAULT '{}';
-- The end of the watch after its promotion, as in parts, for finding the releases that are being watched.
ALTER TABLE releases ADD COLUMN watch_until BIGINT NOT NULL DEFAULT 0;
-- Marks a release whose workflow run cannot be replayed by this sluiced, and must be replaced if it is still open.
-- That of a service's last finished release may have been stopped just before it closed.
ALTER TABLE releases ADD COLUMN handover BIGINT NOT NULL DEFAULT 0;
UPDATE releases SET handover = 1
    WHERE ended_at = 0 OR (service, ended_at) IN (SELECT service, MAX(ended_at) FROM releases GROUP BY service);
CREATE INDEX releases_to_hand_over ON releases (started_at) WHERE handover = 1;
CREATE INDEX releases_by_run ON releases (run_id);

-- The settings that sluice.yaml last gave, by which a service that is missing from it keeps serving.
ALTER TABLE services ADD COLUMN settings TEXT NOT NULL DEFAULT 'null';
-- The names that the service has had, which its containers' labels still carry.
ALTER TABLE services ADD COLUMN former TEXT NOT NULL DEFAULT '[]';
