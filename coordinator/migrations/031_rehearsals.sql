-- Runbooks and their runs.

-- The id is a hash of what it means.
CREATE TABLE runbooks (
    id BIGINT PRIMARY KEY,
    checked BIGINT NOT NULL,
    record BYTEA NOT NULL
);

-- A job has one runbook, and perhaps another that works on a copy.
CREATE TABLE runbook_jobs (
    job_id BIGINT NOT NULL,
    is_copy BIGINT NOT NULL,
    runbook_id BIGINT NOT NULL,
    PRIMARY KEY (job_id, is_copy)
);
CREATE INDEX runbook_jobs_by_runbook ON runbook_jobs (runbook_id);

-- Real rollbacks too.
CREATE TABLE rehearsals (
    id BIGINT PRIMARY KEY,
    starts BIGINT NOT NULL,
    state TEXT NOT NULL,
    is_open BIGINT NOT NULL,
    -- Rises with each write, so that two coordinators cannot both take one step.
    version BIGINT NOT NULL,
    record BYTEA NOT NULL
);
CREATE INDEX rehearsals_open ON rehearsals (starts) WHERE is_open = 1;

CREATE TABLE rehearsal_jobs (
    job_id BIGINT NOT NULL,
    rehearsal_id BIGINT NOT NULL,
    PRIMARY KEY (job_id, rehearsal_id)
);

-- The jobs, datasets and actions that an open run changes or needs, and for how long.
CREATE TABLE bookings (
    owner_id BIGINT NOT NULL,
    thing_id BIGINT NOT NULL,
    is_changed BIGINT NOT NULL,
    from_time BIGINT NOT NULL,
    to_time BIGINT NOT NULL,
    words TEXT NOT NULL,
    PRIMARY KEY (owner_id, thing_id)
);

-- The holds whose agent has had to connect anew while they were open.
CREATE TABLE broken_contacts (hold_id BIGINT PRIMARY KEY);
