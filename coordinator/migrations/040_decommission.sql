-- What must be removed when a job or a host is retired.

-- `owner` and `due` are set only where a person has changed those of the cutover.
CREATE TABLE checklists (
    job_id BIGINT PRIMARY KEY,
    opened BIGINT NOT NULL,
    opened_by TEXT NOT NULL,
    owner TEXT,
    due TEXT,
    -- A dimout.decommission.Standby, as of the last review.
    standby BYTEA NOT NULL
);

-- The jobs of the same name that were there already, and so are no copy that came back.
CREATE TABLE namesakes (
    job_id BIGINT NOT NULL,
    other_id BIGINT NOT NULL,
    PRIMARY KEY (job_id, other_id)
);

-- While the two differ, a checklist has been opened or withdrawn since the last review.
CREATE TABLE checklist_changes (
    made BIGINT NOT NULL,
    reviewed BIGINT NOT NULL
);
INSERT INTO checklist_changes VALUES (0, 0);

-- `record` is the whole item. The other columns are copies, to count and find by.
CREATE TABLE items (
    id BIGINT PRIMARY KEY,
    version BIGINT NOT NULL,
    host_id BIGINT NOT NULL,
    -- The host whose agent looks for it, and the job that it falls to. Either may be 0.
    checker_id BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    state TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- From when it is overdue.
    late BIGINT NOT NULL,
    added BIGINT NOT NULL,
    -- 0 until it is done or kept.
    closed BIGINT NOT NULL,
    -- A legal hold or a missing archive forbids its removal, and that of what holds it.
    guarded BIGINT NOT NULL,
    reopened BIGINT NOT NULL,
    record BYTEA NOT NULL
);
CREATE INDEX items_to_count ON items (status, state, late, job_id, owner, kind, added, closed);
CREATE INDEX items_by_date ON items (status, late, id);
CREATE INDEX items_by_checker ON items (checker_id);
CREATE INDEX items_by_host ON items (host_id, guarded);
CREATE INDEX items_by_name ON items (name);

CREATE TABLE item_jobs (
    job_id BIGINT NOT NULL,
    item_id BIGINT NOT NULL,
    PRIMARY KEY (job_id, item_id)
) /* WITHOUT ROWID */;

-- Each change of an item's state.
CREATE TABLE checks (
    item_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    who TEXT NOT NULL,
    state TEXT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (item_id, number)
) /* WITHOUT ROWID */;

-- The version of each host's list of things to look for, and the last that it answered.
CREATE TABLE checkers (
    host_id BIGINT PRIMARY KEY,
    wanted BIGINT NOT NULL,
    answered BIGINT NOT NULL,
    heard BIGINT NOT NULL,
    silent BIGINT NOT NULL
);

CREATE TABLE quarantines (
    brownout_id BIGINT PRIMARY KEY,
    job_id BIGINT NOT NULL,
    dataset_id BIGINT NOT NULL,
    started BIGINT NOT NULL
);

-- The two blobs are each a dimout.decommission.Statement; `destroyed` is empty until then.
CREATE TABLE retirements (
    host_id BIGINT PRIMARY KEY,
    last_check BYTEA NOT NULL,
    destroyed BYTEA NOT NULL
);

-- A host's system accounts (with no fingerprint) and authorized keys.
CREATE TABLE census (
    host_id BIGINT NOT NULL,
    account TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (host_id, account, fingerprint)
);

-- To find the sign-ins of a retired account.
CREATE INDEX consumers_by_account ON consumers (host_id, account);
-- To find what else a retiring host, share or database holds.
CREATE INDEX datasets_by_host ON datasets (host_id);
