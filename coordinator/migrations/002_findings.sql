-- Findings, kept as they were observed. Ids are hashes of identity, so ingest looks nothing up.

CREATE TABLE hosts (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    zone TEXT NOT NULL DEFAULT '',
    flavour TEXT NOT NULL DEFAULT '',
    agent_version TEXT NOT NULL DEFAULT '',
    root TEXT NOT NULL DEFAULT '',
    joined BIGINT,
    revoked BIGINT,
    last_seen BIGINT,
    -- What is added to its times, and what its batches have suggested since when.
    clock_error BIGINT NOT NULL DEFAULT 0,
    clock_error_seen BIGINT NOT NULL DEFAULT 0,
    clock_error_seen_since BIGINT NOT NULL DEFAULT 0
);

-- Addresses, and the name that the host calls itself.
CREATE TABLE host_addresses (
    host_id BIGINT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (host_id, address)
);

CREATE TABLE batches (
    host_id BIGINT NOT NULL,
    epoch TEXT NOT NULL,
    number BIGINT NOT NULL,
    received BIGINT NOT NULL,
    PRIMARY KEY (host_id, epoch)
);

-- The bytes of each part of a log that each reader has brought.
CREATE TABLE counted (
    part BIGINT NOT NULL,
    host_id BIGINT NOT NULL,
    reader_id BIGINT NOT NULL,
    from_byte BIGINT NOT NULL,
    to_byte BIGINT NOT NULL,
    PRIMARY KEY (part, host_id, reader_id)
);

CREATE TABLE jobs (
    id BIGINT PRIMARY KEY,
    host_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    account TEXT NOT NULL,
    housekeeping BIGINT NOT NULL,
    -- When its last definition went.
    gone BIGINT
);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_gone ON jobs (host_id) WHERE gone IS NOT NULL;

-- Every definition key that a job has ever had, so that old runs and reads stay its own.
CREATE TABLE job_keys (
    key_id BIGINT PRIMARY KEY,
    job_id BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX job_keys_by_job ON job_keys (job_id);

CREATE TABLE definitions (
    host_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    position BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    key_id BIGINT NOT NULL,
    -- When it last got its schedule or was enabled.
    since BIGINT NOT NULL,
    -- An encoded dimout.findings.Definition.
    definition BYTEA NOT NULL,
    PRIMARY KEY (host_id, origin, position)
);
CREATE INDEX definitions_by_job ON definitions (job_id);

CREATE TABLE declared (
    host_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    name_id BIGINT NOT NULL,
    how TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    PRIMARY KEY (host_id, origin, job_id, name_id, how, enabled)
) /* WITHOUT ROWID */;
CREATE INDEX declared_by_job ON declared (job_id);
CREATE INDEX declared_by_name ON declared (name_id);

-- A dataset as one host named it. `dataset_id` is the mapping on top, and can be worked out anew.
CREATE TABLE names (
    id BIGINT PRIMARY KEY,
    host_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name BYTEA NOT NULL,
    db TEXT NOT NULL,
    place TEXT NOT NULL,
    search_path TEXT NOT NULL,
    -- 1 when it comes from a job's code rather than from a sensor.
    written_down BIGINT NOT NULL,
    -- Names with one leaf are mapped together. Empty where the name alone decides the mapping.
    leaf TEXT NOT NULL,
    -- 0 for a pattern that stands for no one dataset.
    dataset_id BIGINT NOT NULL,
    present BIGINT,
    first_received BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX names_by_dataset ON names (dataset_id);
CREATE INDEX names_by_leaf ON names (leaf) WHERE leaf <> '';

CREATE TABLE leaves_to_map (leaf TEXT PRIMARY KEY);

CREATE TABLE datasets (
    id BIGINT PRIMARY KEY,
    host_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    db TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The name or address of its host, where that is none of `hosts`.
    place TEXT NOT NULL,
    -- The end of its name, backwards and in lower case, so that a last part can be looked up.
    ending BYTEA NOT NULL,
    -- The value of `dataset_turns` with which it came.
    turn BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX datasets_by_name ON datasets (name, id);
CREATE INDEX datasets_by_ending ON datasets (ending);
CREATE INDEX datasets_by_turn ON datasets (turn);

-- One row, raised by each change to `datasets`, by which a coordinator keeps its index of them in step.
CREATE TABLE dataset_turns (turn BIGINT NOT NULL);
INSERT INTO dataset_turns VALUES (0);

CREATE TABLE dropped_datasets (
    turn BIGINT NOT NULL,
    id BIGINT NOT NULL,
    PRIMARY KEY (turn, id)
);

CREATE TABLE consumers (
    id BIGINT PRIMARY KEY,
    host_id BIGINT NOT NULL,
    account TEXT NOT NULL,
    client TEXT NOT NULL,
    program TEXT NOT NULL,
    -- 0 with no job.
    key_id BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX consumers_by_key ON consumers (key_id);

-- Totals over all time. A time of 0 is one that the source did not give.
CREATE TABLE edges (
    name_id BIGINT NOT NULL,
    consumer_id BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    reads BIGINT NOT NULL,
    writes BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    -- Of a read or a refusal; when it was received, if it has no time of its own.
    last_wanted BIGINT NOT NULL,
    PRIMARY KEY (name_id, consumer_id, sensor)
) /* WITHOUT ROWID */;
CREATE INDEX edges_by_consumer ON edges (consumer_id);

-- The same per hour.
CREATE TABLE accesses (
    name_id BIGINT NOT NULL,
    consumer_id BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    hour BIGINT NOT NULL,
    reads BIGINT NOT NULL,
    writes BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    PRIMARY KEY (name_id, consumer_id, sensor, hour)
) /* WITHOUT ROWID */;
CREATE INDEX accesses_by_hour ON accesses (hour);

CREATE TABLE refusals (
    name_id BIGINT NOT NULL,
    consumer_id BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    at BIGINT NOT NULL,
    received BIGINT NOT NULL,
    times BIGINT NOT NULL,
    writing BIGINT NOT NULL,
    reason TEXT NOT NULL
);
CREATE INDEX refusals_by_name ON refusals (name_id, at);

CREATE TABLE runs (
    key_id BIGINT NOT NULL,
    started BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    host_id BIGINT NOT NULL,
    ended BIGINT,
    exit_status BIGINT,
    PRIMARY KEY (key_id, started, sensor)
) /* WITHOUT ROWID */;
CREATE INDEX runs_by_start ON runs (started);

CREATE TABLE run_outputs (
    key_id BIGINT NOT NULL,
    started BIGINT NOT NULL,
    name_id BIGINT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (key_id, started, name_id)
) /* WITHOUT ROWID */;

CREATE TABLE connections (
    host_id BIGINT NOT NULL,
    key_id BIGINT NOT NULL,
    remote_address TEXT NOT NULL,
    remote_port BIGINT NOT NULL,
    opened BIGINT NOT NULL,
    closed BIGINT NOT NULL
);
CREATE INDEX connections_by_close ON connections (closed);

-- Accesses that came with no job and were traced to one. A mapping, worked out an hour at a time.
CREATE TABLE traces (
    name_id BIGINT NOT NULL,
    consumer_id BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    PRIMARY KEY (name_id, consumer_id, hour, job_id)
) /* WITHOUT ROWID */;
CREATE INDEX traces_by_job ON traces (job_id);
CREATE INDEX traces_by_hour ON traces (hour);

-- `asked` changes each time, so that what comes while an hour is being traced is not lost.
CREATE TABLE hours_to_trace (hour BIGINT PRIMARY KEY, asked BIGINT NOT NULL);

-- Coverage (`watched` = 1, `words` is the proof) and gaps (0, the reason).
CREATE TABLE stretches (
    series_id BIGINT NOT NULL,
    from_time BIGINT NOT NULL,
    to_time BIGINT NOT NULL,
    host_id BIGINT NOT NULL,
    watched BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    kind TEXT NOT NULL,
    db TEXT NOT NULL,
    prefix TEXT NOT NULL,
    words TEXT NOT NULL,
    PRIMARY KEY (series_id, from_time)
);
CREATE INDEX stretches_by_host ON stretches (host_id);

-- The databases whose views and synonyms are known.
CREATE TABLE catalogs (
    host_id BIGINT NOT NULL,
    db TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (host_id, db)
);

-- When `from_name_id` is read (or written, if `on_write`), `to_name_id` is read (or written, if
-- `writes`). Views, synonyms, partition parents, procedures and triggers all come to this.
CREATE TABLE passes (
    host_id BIGINT NOT NULL,
    db TEXT NOT NULL,
    from_name_id BIGINT NOT NULL,
    to_name_id BIGINT NOT NULL,
    on_write BIGINT NOT NULL,
    writes BIGINT NOT NULL,
    PRIMARY KEY (host_id, db, from_name_id, to_name_id, on_write, writes)
);
CREATE INDEX passes_by_target ON passes (to_name_id);

CREATE TABLE accounts (
    host_id BIGINT NOT NULL,
    db TEXT NOT NULL,
    name TEXT NOT NULL,
    can_sign_in BIGINT NOT NULL,
    expires BIGINT,
    PRIMARY KEY (host_id, db, name)
);

CREATE TABLE mentions (
    name_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    line BIGINT NOT NULL,
    PRIMARY KEY (name_id, path, line)
);
CREATE INDEX mentions_by_path ON mentions (path);

CREATE TABLE sources (
    host_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    format TEXT NOT NULL,
    statements BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    PRIMARY KEY (host_id, path)
);

CREATE TABLE problems (
    host_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    line BIGINT NOT NULL,
    message TEXT NOT NULL,
    hint TEXT NOT NULL
);
CREATE INDEX problems_by_path ON problems (host_id, path);

CREATE TABLE sights (
    host_id BIGINT NOT NULL,
    sensor TEXT NOT NULL,
    subject TEXT NOT NULL,
    sees TEXT NOT NULL,
    misses TEXT NOT NULL,
    fix TEXT NOT NULL,
    PRIMARY KEY (host_id, sensor, subject)
);
