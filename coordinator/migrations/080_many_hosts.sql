-- `agent_version` as a number that rises with each release. 0 where it is not known.
ALTER TABLE hosts ADD COLUMN agent_rank BIGINT NOT NULL DEFAULT 0;

CREATE INDEX hosts_by_name ON hosts (name);
CREATE INDEX sights_that_miss ON sights (host_id) WHERE misses <> '';
CREATE INDEX certificates_of_clones ON certificates (host_id) WHERE is_copy = 1;
CREATE INDEX names_on_other_hosts ON names (leaf) WHERE place <> '';

DROP INDEX inbox_by_host;
CREATE INDEX inbox_by_host ON inbox (host_id, received);
