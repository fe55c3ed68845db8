-- Cutovers, what the consumers were told beforehand, and the key that signs audit packs. Dates are like 2027-03-31.

CREATE TABLE cutovers (
    id BIGINT PRIMARY KEY,
    job_id BIGINT NOT NULL,
    at BIGINT NOT NULL,
    who TEXT NOT NULL,
    decommission_by TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- Why it went ahead though not ready, and the items that were open, one to a line. Empty if it was ready.
    overridden TEXT NOT NULL,
    open_items TEXT NOT NULL,
    -- When the job was taken back. 0 while this is in force.
    undone BIGINT NOT NULL
);
CREATE INDEX cutovers_by_job ON cutovers (job_id);

-- The jobs of a wave share one id, and one notice.
CREATE TABLE tellings (
    job_id BIGINT NOT NULL,
    id BIGINT NOT NULL,
    at BIGINT NOT NULL,
    who TEXT NOT NULL,
    moves_on TEXT NOT NULL,
    -- Where and when a person told them. Empty for a notice that dimout sent.
    announced TEXT NOT NULL,
    PRIMARY KEY (job_id, id)
);

-- The consumers that a telling was for, with a row for each address. An announcement has an empty one.
CREATE TABLE told (
    telling_id BIGINT NOT NULL,
    party TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (telling_id, party, address)
);

CREATE TABLE signing_key (
    only_row BIGINT PRIMARY KEY,
    pkcs8 BYTEA NOT NULL
);
