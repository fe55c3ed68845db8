-- Single sign-on, and tokens.

-- NULL for a person who may not use single sign-on. Empty until they first do; then the issuer and its subject.
ALTER TABLE operators ADD COLUMN sso_subject TEXT;
-- When a role that came from a claim ends. NULL for one that an admin gave.
ALTER TABLE operators ADD COLUMN lapses BIGINT;

CREATE TABLE tokens (
    id BIGINT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    operator TEXT NOT NULL,
    -- The most that it may do. Empty for a login, which stands for the person.
    role TEXT NOT NULL,
    added BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    last_used BIGINT NOT NULL
);
