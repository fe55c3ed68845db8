-- Prints the catalog of one SQL Server database (2012 or later) for `dimout scan` and `dimout import`.
-- It only reads. It has not been tried on a real server.
--
--   sqlcmd -S SERVER -d DATABASE -E -b -h -1 -w 65535 -y 8000 -u -i sqlserver.sql -o DATABASE.catalog
--
-- The login needs VIEW ANY DEFINITION, VIEW SERVER STATE, and SELECT on sysjobs, sysjobsteps,
-- sysjobschedules and sysschedules in msdb. The file holds the text of procedures and job steps: guard it as you do those.
SET NOCOUNT ON;

IF HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0
  THROW 50000, 'Without VIEW DEFINITION, objects would be left out.', 1;

DECLARE @rows TABLE (
  id int IDENTITY, kind nvarchar(20), name nvarchar(600), owner nvarchar(200), target nvarchar(1100),
  detail nvarchar(2000), state nvarchar(10), body nvarchar(max));
DECLARE @offset int = DATEDIFF(minute, GETUTCDATE(), GETDATE());

INSERT @rows (kind, name, target, detail, body)
VALUES ('database', DB_NAME(), 'dbo', 'tsql', CAST(DATEDIFF(minute, '19700101', GETUTCDATE()) * CAST(60 AS bigint) AS nvarchar(20)));

INSERT @rows (kind, name, owner, target, state, body)
SELECT CASE WHEN o.type = 'U' THEN 'table' WHEN o.type = 'V' THEN 'view' WHEN o.type = 'SN' THEN 'synonym'
    WHEN o.type IN ('P', 'PC') THEN 'procedure' WHEN o.type IN ('TR', 'TA') THEN 'trigger' ELSE 'function' END,
  s.name + '.' + o.name,
  USER_NAME(COALESCE(o.principal_id, s.principal_id)),
  CASE WHEN o.type IN ('TR', 'TA') THEN OBJECT_SCHEMA_NAME(o.parent_object_id) + '.' + OBJECT_NAME(o.parent_object_id)
    ELSE COALESCE(PARSENAME(y.base_object_name, 4) + '.', '') + COALESCE(PARSENAME(y.base_object_name, 3) + '.', '')
      + COALESCE(PARSENAME(y.base_object_name, 2), 'dbo') + '.' + PARSENAME(y.base_object_name, 1) END,
  CASE WHEN t.is_disabled = 1 THEN 'off' WHEN o.type NOT IN ('U', 'SN') AND m.definition IS NULL THEN 'hidden' END,
  m.definition
FROM sys.objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
LEFT JOIN sys.sql_modules m ON m.object_id = o.object_id
LEFT JOIN sys.synonyms y ON y.object_id = o.object_id
LEFT JOIN sys.triggers t ON t.object_id = o.object_id
WHERE o.is_ms_shipped = 0 AND o.type IN ('U', 'V', 'SN', 'P', 'PC', 'TR', 'TA', 'FN', 'IF', 'TF', 'FS', 'FT');

INSERT @rows (kind, name, owner, detail)
SELECT 'grant', OBJECT_SCHEMA_NAME(major_id) + '.' + OBJECT_NAME(major_id), USER_NAME(grantee_principal_id), permission_name
FROM sys.database_permissions WHERE class = 1 AND major_id > 0 AND state IN ('G', 'W');

INSERT @rows (kind, name, target, detail, state)
SELECT 'account', l.name, u.default_schema_name + ',dbo',
  CASE WHEN IS_SRVROLEMEMBER('sysadmin', l.name) = 1 THEN 'superuser' END, CASE WHEN l.is_disabled = 1 THEN 'off' END
FROM sys.server_principals l LEFT JOIN sys.database_principals u ON u.sid = l.sid
WHERE l.type IN ('S', 'U', 'G') AND l.name NOT LIKE '##%';

INSERT @rows (kind, name, owner, target)
SELECT 'link', s.name, l.remote_name, s.data_source
FROM sys.servers s LEFT JOIN sys.linked_logins l ON l.server_id = s.server_id WHERE s.is_linked = 1;

INSERT @rows (kind, name, detail, body)
SELECT 'counter', OBJECT_SCHEMA_NAME(u.object_id) + '.' + OBJECT_NAME(u.object_id),
  CAST(SUM(u.user_seeks + u.user_scans + u.user_lookups) AS nvarchar(20)),
  CAST((DATEDIFF(minute, '19700101', MAX(last_read.moment)) - @offset) * CAST(60 AS bigint) AS nvarchar(20))
FROM sys.dm_db_index_usage_stats u
CROSS APPLY (
  SELECT MAX(moment) AS moment FROM (VALUES (u.last_user_seek), (u.last_user_scan), (u.last_user_lookup)) v (moment)) last_read
WHERE u.database_id = DB_ID() AND OBJECTPROPERTY(u.object_id, 'IsMSShipped') = 0
GROUP BY u.object_id;

INSERT @rows (kind, name, detail)
SELECT 'copy', SCHEMA_NAME(schema_id) + '.' + name, 'replication or change data capture'
FROM sys.tables WHERE is_replicated = 1 OR is_published = 1 OR is_merge_published = 1 OR is_tracked_by_cdc = 1;

INSERT @rows (kind, detail)
SELECT 'copy', 'a replica' FROM sys.databases WHERE database_id = DB_ID() AND replica_id IS NOT NULL;

-- Each step of the jobs that have a step in this database, or that name it, with the numbers of their schedules.
INSERT @rows (kind, name, owner, target, detail, state, body)
SELECT CASE WHEN p.subsystem = 'TSQL' THEN 'job' ELSE 'command' END, j.name, SUSER_SNAME(j.owner_sid), 'sql-agent',
  timing.spelled, CASE WHEN j.enabled = 0 THEN 'off' END, p.command
FROM msdb.dbo.sysjobs j
JOIN msdb.dbo.sysjobsteps p ON p.job_id = j.job_id
OUTER APPLY (
  SELECT CONCAT(c.freq_type, ' ', c.freq_interval, ' ', c.freq_subday_type, ' ', c.freq_subday_interval, ' ',
    c.freq_relative_interval, ' ', c.freq_recurrence_factor, ' ', c.active_start_date, ' ', c.active_end_date, ' ',
    c.active_start_time, ' ', c.active_end_time, ';')
  FROM msdb.dbo.sysjobschedules k JOIN msdb.dbo.sysschedules c ON c.schedule_id = k.schedule_id
  WHERE k.job_id = j.job_id AND c.enabled = 1 ORDER BY c.schedule_id FOR XML PATH('')) timing (spelled)
WHERE p.database_name = DB_NAME() COLLATE DATABASE_DEFAULT OR CHARINDEX(DB_NAME() COLLATE DATABASE_DEFAULT, p.command) > 0
ORDER BY j.name, p.step_id;

INSERT @rows (kind) VALUES ('end');

WITH pieces (id, piece, size) AS (
  SELECT id, 0, COALESCE(DATALENGTH(body) / 2, 0) FROM @rows
  UNION ALL
  SELECT id, piece + 1, size FROM pieces WHERE (piece + 1) * 1000 < size
)
SELECT CONCAT('dimout|~|',
  CASE WHEN piece = 0 THEN CONCAT(kind, '|~|', name, '|~|', owner, '|~|', target, '|~|', detail, '|~|', state) ELSE 'more|~||~||~||~||~|' END,
  '|~|', REPLACE(REPLACE(SUBSTRING(body, piece * 1000 + 1, 1000), NCHAR(13), ''), NCHAR(10), '~n~'), '|~|')
FROM pieces JOIN @rows r ON r.id = pieces.id
ORDER BY r.id, piece
OPTION (MAXRECURSION 0);
