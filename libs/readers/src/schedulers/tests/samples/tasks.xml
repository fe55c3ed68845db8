<Tasks>
<!-- \Finance\Export -->
<?xml version="1.0" encoding="UTF-16"?>
<Task xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Principals><Principal><UserId>CORP\etl</UserId><LogonType>Password</LogonType></Principal></Principals>
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>2027-01-04T06:00:00</StartBoundary><EndBoundary>2027-12-31T12:00:00</EndBoundary>
      <Repetition><Interval>PT30M</Interval><Duration>PT2H</Duration></Repetition>
      <ScheduleByMonthDayOfWeek>
        <Weeks><Week>1</Week><Week>Last</Week></Weeks><DaysOfWeek><Monday/></DaysOfWeek><Months><March/><June/></Months>
      </ScheduleByMonthDayOfWeek>
    </CalendarTrigger>
    <TimeTrigger><StartBoundary>2027-02-01T01:00:00.123+02:00</StartBoundary></TimeTrigger>
    <BootTrigger><Enabled>false</Enabled></BootTrigger>
  </Triggers>
  <Actions><Exec>
    <Command>C:\Program Files\SQL\SQLCMD.EXE</Command>
    <Arguments>-S db01 -d dwh -P hunter2 -Q "SELECT * FROM dbo.Done" -o done.csv</Arguments>
    <WorkingDirectory>D:\out</WorkingDirectory>
  </Exec></Actions>
</Task>
<!-- \Microsoft\Windows\Defrag\Defrag -->
<?xml version="1.0" encoding="UTF-16"?>
<Task xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Settings><Enabled>false</Enabled></Settings>
  <Actions><Exec><Command>%windir%\system32\defrag.exe</Command></Exec></Actions>
</Task>
</Tasks>
