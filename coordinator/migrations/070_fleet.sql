-- Of agents' certificates. `expires` is by the machine's clock, the others by the estate's.
ALTER TABLE certificates ADD COLUMN expires BIGINT;
ALTER TABLE certificates ADD COLUMN used BIGINT;
-- When another of the same host's was first used.
ALTER TABLE certificates ADD COLUMN superseded BIGINT;
-- Where it was last shown from.
ALTER TABLE certificates ADD COLUMN address TEXT NOT NULL DEFAULT '';
-- When it was shown after that, and whether the host was heard from meanwhile, which makes this a clone's.
ALTER TABLE certificates ADD COLUMN first_refused BIGINT;
ALTER TABLE certificates ADD COLUMN last_refused BIGINT;
ALTER TABLE certificates ADD COLUMN is_copy BIGINT NOT NULL DEFAULT 0;
CREATE INDEX certificates_in_force ON certificates (host_id) WHERE superseded IS NULL AND revoked IS NULL;
CREATE INDEX certificates_by_revocation ON certificates (revoked) WHERE revoked IS NOT NULL;

ALTER TABLE hosts ADD COLUMN backlog BIGINT NOT NULL DEFAULT 0;

-- Batches that were acknowledged in a rush, and are still to be added to the totals.
CREATE TABLE inbox (
    host_id BIGINT NOT NULL,
    received BIGINT NOT NULL,
    clock_error BIGINT NOT NULL,
    findings BYTEA NOT NULL
);
CREATE INDEX inbox_by_host ON inbox (host_id);

-- Those that share a PostgreSQL store. `seen` is by the machine's clock.
CREATE TABLE coordinators (
    id BIGINT PRIMARY KEY,
    address TEXT NOT NULL,
    release TEXT NOT NULL,
    seen BIGINT NOT NULL
);

-- One row: the coordinator that runs what is scheduled, for as long as it goes on raising `beat`.
CREATE TABLE leadership (
    holder BIGINT NOT NULL,
    beat BIGINT NOT NULL
);
INSERT INTO leadership VALUES (0, 0);

-- One row. `life` is new after each restore. Hours before `thinned_until` have been thinned.
CREATE TABLE upkeep (
    life BIGINT NOT NULL,
    thinned_until BIGINT NOT NULL
);
INSERT INTO upkeep VALUES (0, 0);
