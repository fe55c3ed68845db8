use super::check;

#[test]
fn sql_server() {
    let script = "USE [dwh]\nGO\n-- CREATE PROCEDURE commented AS SELECT 1\nCREATE PROC [dbo].[Load] @t sysname AS
        SELECT * INTO #work FROM stage.orders; INSERT dbo.sales SELECT * FROM #work; EXEC dbo.log_it 'hunter2'
        EXEC msdb.dbo.sp_start_job @job_name = N'Refresh cubes'\nGO
        CREATE PROCEDURE dbo.any_table @t sysname AS EXEC ('SELECT * FROM ' + @t)\nGO
        CREATE TRIGGER dbo.audit ON dbo.sales AFTER INSERT, UPDATE AS INSERT INTO dbo.history SELECT * FROM inserted\nGO
        GRANT CREATE PROCEDURE TO etl";
    let expected = "job dbo.load
        reads stage.orders @/dwh
        writes dbo.sales @/dwh
        calls dbo.log_it @/dwh
        calls msdb.dbo.sp_start_job @/dwh
        starts Refresh cubes
        job dbo.any_table
        ? it has SQL whose tables cannot all be told
        job dbo.audit
        reads dbo.sales @/dwh
        writes dbo.history @/dwh";
    check("/s/a.sql", script, expected);
    check(
        "/s/a.sql",
        script.replace('\n', "\r\n").to_uppercase().replace("DWH", "dwh").replace("REFRESH CUBES", "Refresh cubes"),
        expected,
    );
}

#[test]
fn oracle() {
    let script = "CREATE OR REPLACE PACKAGE BODY etl AS
          PROCEDURE later;
          FUNCTION rate(x NUMBER) RETURN NUMBER IS r NUMBER := CASE WHEN x > 0 THEN 1 END; BEGIN SELECT v INTO r FROM rates; RETURN r; END;
          PROCEDURE load IS
            PROCEDURE inner IS BEGIN DELETE FROM stage; END;
          BEGIN
            FOR o IN (SELECT * FROM orders) LOOP IF o.x > 0 THEN INSERT INTO sales VALUES (rate(o.x)); END IF; END LOOP;
            later;
          END load;
          PROCEDURE later IS BEGIN EXECUTE IMMEDIATE 'TRUNCATE TABLE old'; END;
        END;\n/\nCREATE PROCEDURE hidden wrapped\na000000\n'1\n/\n";
    let expected = "job etl.rate
        reads rates
        job etl.load
        reads orders
        writes stage
        writes sales
        calls etl.later
        calls etl.rate
        job etl.later
        writes old
        job hidden
        unknown: it is wrapped";
    check("/s/a.pkb", script, expected);
}

#[test]
fn postgres_and_mysql() {
    let postgres =
        "CREATE FUNCTION s.f() RETURNS trigger AS $$ BEGIN INSERT INTO log SELECT 1; END $$ LANGUAGE plpgsql;
        CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW EXECUTE FUNCTION s.f();
        CREATE PROCEDURE p() LANGUAGE sql BEGIN ATOMIC DELETE FROM b; DELETE FROM c; END;
        INSERT INTO d VALUES (1);";
    check(
        "/s/a.sql",
        postgres,
        "job s.f\nwrites log\njob t\nreads a\ncalls s.f\njob p\nwrites b\nwrites c\njob a.sql\nwrites d",
    );
    let mysql =
        "DELIMITER $$\nCREATE DEFINER=`root`@`%` PROCEDURE `p`() BEGIN IF 1 THEN DELETE FROM a; END IF; CALL q(); END$$
        CREATE PROCEDURE q() SELECT * FROM b$$\nDELIMITER ;\nDELETE FROM c;";
    check("/s/a.sql", mysql, "job p\nwrites a\ncalls q\njob q\nreads b\njob a.sql\nwrites c");
}

#[test]
fn links_and_built_in_procedures_reach_beyond_the_text() {
    let oracle = "CREATE PROCEDURE a IS v VARCHAR2(1); BEGIN INSERT INTO t SELECT * FROM hr.staff@live.example;
        DBMS_MVIEW.REFRESH('mv1, mv2'); DBMS_SCHEDULER.RUN_JOB(job_name => 'NEXT'); END;\n/
        CREATE PROCEDURE b IS BEGIN f := UTL_FILE.FOPEN('OUT', 'a.csv', 'w'); END;\n/";
    let expected = "job a\nreads hr.staff\nwrites t\nwrites mv1\nwrites mv2\nstarts NEXT
        job b\n? it has SQL whose tables cannot all be told";
    check("/s/a.sql", oracle, expected);
    let bulk = r"CREATE PROC p AS SELECT * FROM OPENROWSET(BULK N'C:\in\a.csv', SINGLE_CLOB) AS f";
    check("/s/a.sql", bulk, "job p\nreads C:\\in\\a.csv");
}

#[test]
fn an_event_has_its_schedule() {
    let script = "DELIMITER $$\nCREATE EVENT a ON SCHEDULE EVERY 2 HOUR COMMENT 'disable me' DO DELETE FROM t$$
        CREATE EVENT b ON SCHEDULE EVERY 1 MONTH DISABLE DO DELETE FROM u$$";
    check("/s/a.sql", script, "job a\nat every 2h\nwrites t\njob b (off)\nat on unknown days\nwrites u");
}

#[test]
fn nuls_and_old_line_ends_make_no_difference() {
    let script = "-- loads\nCREATE PROC p AS\nDELETE FROM t\n";
    let wide = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("{script}\0\0").into_bytes(), script.replace('\n', "\r").into_bytes(), wide] {
        check("/s/a.sql", bytes, "job p\nwrites t");
    }
}
