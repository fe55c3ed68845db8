-- Only what there is, for decommissioning. An object has its schema as `owner` and its kind as `target`.
SELECT 'database', current_database()::text, '', '', '', '', ''
UNION ALL SELECT 'self', current_user::text, '', '', '', '', ''
UNION ALL SELECT 'account', rolname::text, '', '', '', CASE WHEN rolcanlogin AND coalesce(rolvaliduntil > now(), true) THEN '' ELSE 'off' END, '' FROM pg_roles
UNION ALL SELECT 'table', relname::text, nspname::text,
  CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END, '', '', ''
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid > 16383
UNION ALL SELECT 'routine', proname::text, nspname::text, 'ROUTINE', '(' || pg_get_function_identity_arguments(p.oid) || ')', '', ''
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE p.oid > 16383
UNION ALL SELECT 'trigger', name::text, nspname::text, kind, relname::text, CASE enabled WHEN 'D' THEN 'off' ELSE '' END, '' FROM (
  SELECT tgname AS name, 'TRIGGER' AS kind, tgrelid AS id, tgenabled AS enabled FROM pg_trigger WHERE NOT tgisinternal
  UNION ALL SELECT rulename, 'RULE', ev_class, ev_enabled FROM pg_rewrite WHERE ev_type <> '1' AND oid > 16383) t
  JOIN pg_class c ON c.oid = t.id JOIN pg_namespace n ON n.oid = relnamespace
UNION ALL SELECT 'has', 'pg_cron', '', '', '', '', '' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = 'cron' AND relname = 'job';

-- if pg_cron
SELECT 'job', coalesce(jobname::text, 'job ' || jobid), '', 'pg_cron', jobid::text, CASE WHEN active THEN '' ELSE 'off' END, '' FROM cron.job
UNION ALL SELECT 'lacks', 'pg_cron', '', '', '', '', '' WHERE row_security_active('cron.job');
