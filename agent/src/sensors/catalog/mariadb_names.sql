-- Only what there is, for decommissioning. An object has its schema as `owner` and its kind as `target`.
SELECT 'database', schema_name, '', '', '', '', '' FROM information_schema.schemata;

SELECT 'self', substring_index(current_user(), '@', 1), '', '', '', '', '';

SELECT 'table', table_name, table_schema, if(table_type = 'VIEW', 'VIEW', 'TABLE'), '', '', '' FROM information_schema.tables
WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema');

SELECT 'routine', routine_name, routine_schema, routine_type, '', '', '' FROM information_schema.routines WHERE routine_schema <> 'sys';

SELECT 'trigger', trigger_name, trigger_schema, 'TRIGGER', '', '', '' FROM information_schema.triggers;

SELECT 'job', event_name, event_schema, 'EVENT', '', if(status = 'ENABLED', '', 'off'), '' FROM information_schema.events;

SELECT 'lacks', 'grants', '', '', '', '', '' FROM information_schema.user_privileges
WHERE replace(grantee, '''', '') = current_user() AND privilege_type IN ('SELECT', 'SHOW VIEW', 'TRIGGER', 'EVENT')
HAVING count(*) < 4;

-- try accounts
SELECT 'account', user, '', host, '', if(json_contains(priv, 'true', '$.account_locked') <=> 1, 'off', ''), '' FROM mysql.global_priv;
