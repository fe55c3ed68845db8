-- What people with no account have said through the link in a brownout's announcement.

CREATE TABLE replies (
    id BIGINT PRIMARY KEY,
    brownout_id BIGINT NOT NULL,
    at BIGINT NOT NULL,
    who TEXT NOT NULL,
    words TEXT NOT NULL,
    asks_abort BIGINT NOT NULL,
    -- Empty until an operator has dealt with it.
    settled_by TEXT NOT NULL,
    settlement TEXT NOT NULL
);
CREATE INDEX replies_by_brownout ON replies (brownout_id);

-- What each reply is about: the brownout's datasets, or the outputs of its job.
CREATE TABLE said_to_be_used (
    reply_id BIGINT NOT NULL,
    dataset_id BIGINT NOT NULL,
    PRIMARY KEY (reply_id, dataset_id)
);
