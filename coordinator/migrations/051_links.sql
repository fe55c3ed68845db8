-- The words that a job goes by, and those by which it refers to other jobs. Jobs can be linked only
-- where they share one, so links are worked out from a few definitions and are never stored.
CREATE TABLE job_words (
    host_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    word_id BIGINT NOT NULL,
    goes_by BIGINT NOT NULL,
    PRIMARY KEY (host_id, origin, job_id, word_id, goes_by)
) /* WITHOUT ROWID */;
CREATE INDEX job_words_by_job ON job_words (job_id);
CREATE INDEX job_words_by_word ON job_words (word_id, goes_by);
