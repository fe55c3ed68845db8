-- Prints SQL Server Agent's jobs in the form that `dimout scan` and `dimout import` read. It changes nothing.
--
--   sqlcmd -S SERVER -E -b -y 0 -u -i sql-agent.sql -o jobs.sql
--
-- The login needs SELECT on sysjobs, sysjobsteps, sysjobschedules, sysschedules and sysproxies in msdb.
-- What it prints holds the text of job steps: guard it as you do those. Do not run it.
SET NOCOUNT ON;

DECLARE @q nchar(1) = N'''', @qq nchar(2) = N'''''';

WITH jobs AS (
  SELECT job_id, name, enabled, owner_sid,
    CAST(N' @job_name = N' + @q + REPLACE(name, @q, @qq) + @q AS nvarchar(max)) AS named
  FROM msdb.dbo.sysjobs
)
SELECT line FROM (
  SELECT j.name, 0 AS part, 0 AS place,
    CONCAT(N'EXEC sp_add_job', j.named, N', @enabled = ', j.enabled,
      N', @owner_login_name = N', @q, REPLACE(SUSER_SNAME(j.owner_sid), @q, @qq), @q, N';') AS line
  FROM jobs j
  UNION ALL
  SELECT j.name, 1, s.step_id,
    CONCAT(N'EXEC sp_add_jobstep', j.named, N', @step_name = N', @q, REPLACE(s.step_name, @q, @qq), @q,
      N', @subsystem = N', @q, s.subsystem, @q,
      N', @database_name = N' + @q + REPLACE(s.database_name, @q, @qq) + @q,
      N', @proxy_name = N' + @q + REPLACE(p.name, @q, @qq) + @q,
      N', @output_file_name = N' + @q + REPLACE(s.output_file_name, @q, @qq) + @q,
      N', @command = N', @q, REPLACE(s.command, @q, @qq), @q, N';')
  FROM jobs j
  JOIN msdb.dbo.sysjobsteps s ON s.job_id = j.job_id
  LEFT JOIN msdb.dbo.sysproxies p ON p.proxy_id = s.proxy_id
  UNION ALL
  SELECT j.name, 2, c.schedule_id,
    CONCAT(N'EXEC sp_add_jobschedule', j.named, N', @enabled = ', c.enabled, N', @freq_type = ', c.freq_type,
      N', @freq_interval = ', c.freq_interval, N', @freq_subday_type = ', c.freq_subday_type,
      N', @freq_subday_interval = ', c.freq_subday_interval, N', @freq_relative_interval = ', c.freq_relative_interval,
      N', @freq_recurrence_factor = ', c.freq_recurrence_factor, N', @active_start_date = ', c.active_start_date,
      N', @active_end_date = ', c.active_end_date, N', @active_start_time = ', c.active_start_time,
      N', @active_end_time = ', c.active_end_time, N';')
  FROM jobs j
  JOIN msdb.dbo.sysjobschedules k ON k.job_id = j.job_id
  JOIN msdb.dbo.sysschedules c ON c.schedule_id = k.schedule_id
) lines
ORDER BY name, part, place;
