-- The blobs are messages of dimout.steps. A session is a row of `holds`.
CREATE TABLE steps (
    session_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    -- Rises within a session.
    number BIGINT NOT NULL,
    -- Absent for an undo that the host made by itself.
    ordered BYTEA,
    -- 'run', 'abort', or 'over' once the host has had its last word.
    wanted TEXT NOT NULL,
    word BYTEA,
    PRIMARY KEY (session_id, id)
);
