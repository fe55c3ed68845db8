-- Which job starts which, by the ids of their keys: an Airflow DAG and its tasks.
CREATE TABLE lineage_parents (
    parent_id BIGINT NOT NULL,
    child_id BIGINT NOT NULL,
    child_name TEXT NOT NULL,
    PRIMARY KEY (parent_id, child_id)
);

-- The runs that are part of another run.
CREATE TABLE lineage_tasks (
    parent_run_id BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    child_id BIGINT NOT NULL,
    PRIMARY KEY (parent_run_id, run_id)
);
