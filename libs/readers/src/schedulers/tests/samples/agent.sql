USE [msdb]
GO
/****** Object:  Job [Nightly load] ******/
BEGIN TRANSACTION
DECLARE @ReturnCode INT
SELECT @ReturnCode = 0
DECLARE @jobId BINARY(16)
EXEC @ReturnCode =  msdb.dbo.sp_add_job @job_name=N'Nightly load',
		@enabled=1,
		@description=N'It''s no sp_add_job @job_name',
		@owner_login_name=N'CORP\etl', @job_id = @jobId OUTPUT
IF (@@ERROR <> 0 OR @ReturnCode <> 0) GOTO QuitWithRollback
EXEC @ReturnCode = msdb.dbo.sp_add_jobstep @job_id=@jobId, @step_name=N'Package', @step_id=1, @subsystem=N'SSIS',
		@command=N'/FILE "\"D:\My Jobs\Orders.dtsx\"" /CONNECTION dwh;"\"User ID=etl;Password=hunter2;\"" /DECRYPT hunter2', @proxy_name=N'ssis'
EXEC @ReturnCode = msdb.dbo.sp_add_jobstep @job_id=@jobId, @step_name=N'Totals', @subsystem=N'TSQL',
		@command=N'EXEC dbo.Totals @key = ''hunter2''; -- then
INSERT dbo.Done SELECT * FROM dbo.Orders', @database_name=N'dwh'
EXEC @ReturnCode = msdb.dbo.sp_add_jobschedule @job_id=@jobId, @name=N'Often', @enabled=1, @freq_type=8, @freq_interval=62,
		@freq_subday_type=8, @freq_subday_interval=4, @freq_recurrence_factor=2, @active_start_date=20270106,
		@active_end_date=99991231, @active_start_time=63000, @active_end_time=200000
EXEC @ReturnCode = msdb.dbo.sp_add_jobschedule @job_id=@jobId, @name=N'Off', @enabled=0, @freq_type=64
EXEC @ReturnCode = msdb.dbo.sp_add_jobserver @job_id = @jobId, @server_name = N'(local)'
QuitWithRollback:
GO
DECLARE @name sysname = N'Month' + N' end', @line nvarchar(max);
SET @line = N'bcp dwh.dbo.Done out D:\out\done.csv -U etl -P hunter2';
EXEC dbo.sp_add_job @name, 0;
EXEC sp_add_jobstep @job_name = @name, @step_name = 'Export', @subsystem = 'CmdExec', @command = @line;
EXEC sp_add_schedule @schedule_name = 'Last', @freq_type = 32, @freq_interval = 9, @freq_relative_interval = 16, @active_start_time = 233000;
EXEC sp_attach_schedule @job_name = @name, @schedule_name = 'Last';
