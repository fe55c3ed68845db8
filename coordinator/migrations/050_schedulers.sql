-- The first job that was seen to run each command. The same command in another scheduler is that job too.
CREATE TABLE job_works (
    work_id BIGINT PRIMARY KEY,
    job_id BIGINT NOT NULL,
    scheduler TEXT NOT NULL
) /* WITHOUT ROWID */;

CREATE TABLE calendars (
    host_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    days TEXT NOT NULL,
    PRIMARY KEY (host_id, name)
);

-- Who names which calendar. Whether that is missing is worked out when problems are listed, since it may come later.
CREATE TABLE calendar_uses (
    host_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    line BIGINT NOT NULL,
    who TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (host_id, origin, line, who, name)
);

-- When the latest bundle of each host's whole disk was made, and the origins that it had.
CREATE TABLE bundles (
    host_id BIGINT PRIMARY KEY,
    taken BIGINT NOT NULL
);
CREATE TABLE bundled_origins (
    host_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (host_id, origin)
);
