//! The public files, each against what it can be seen to hold.

use std::path::Path;

use super::{facts, read};
use crate::summary::corpus;

/// Each file, and some of its facts.
#[rustfmt::skip]
const FILES: &[(&str, &[&str])] = &[
    ("etl/datastage/ClearDS_RTLogRTStatus.dsx", &["reads /opt/datastage/files/dev/warehouse/dwscripts/ClearDS_RTLogRTStatus/input/ISD_Jobs_Listing_IN.txt"]),
    ("etl/datastage/demo.xml", &["job DataStage_Job", "reads db.schema.table"]),
    ("etl/informatica/COMPTIME.xml", &["job wf_COMPTIME", "reads pay_period", "writes counter_tbl", "writes comp_time_daily_tbl", "writes {name}/data/archive/COMPTIME/u0827d01_P{name}.txt"]),
    ("etl/informatica/Pay_Calendar.xml", &["job wf_Pay_Calendar", "reads pay_period", "writes pay_period"]),
    ("etl/pentaho/Slowly Changing Dimension/DimensionLookup - update dimension table.ktr", &["writes d_customer"]),
    ("etl/pentaho/Table Output - Tablename in field.ktr", &["reads customers_table_out", "writes n", "? step \"Table output\""]),
    ("etl/pentaho/changelog/Process changelog.kjb", &["writes changelog", "starts /etl/transformations/General - Change log processing 2.ktr"]),
    ("etl/pentaho/dynamic-table/Dynamic table creation and population.kjb", &["starts /etl/pentaho/dynamic-table/populate table.ktr"]),
    ("etl/pentaho/dynamic-table/populate table.ktr", &["reads /etl/pentaho/files/customers-100.txt", "writes customers_populate"]),
    ("etl/pentaho/process all tables/Get list of tables.ktr", &["reads information_schema.tables", "writes {name}/tables.txt"]),
    ("etl/pentaho/process all tables/Process all tables.kjb", &["starts /etl/pentaho/process all tables/Process one table.kjb"]),
    ("etl/pentaho/process all tables/Process one table.kjb", &["starts /etl/pentaho/process all tables/set variables.ktr"]),
    ("etl/pentaho/process all tables/Process one table.ktr", &["? step \"Number of rows in ${TABLENAME}\" has SQL"]),
    ("etl/pentaho/process all tables/save list of all result files.ktr", &["writes {name}files.txt"]),
    ("etl/pentaho/process all tables/set variables.ktr", &["job Define TABLE variable"]),
    ("etl/pentaho/shell for every row/shell for every row.kjb", &["? step \"shelltest.cmd\""]),
    ("etl/ssis/ConfigTables.dtsx", &["reads production.product @T15P/AdventureWorks2022", r"writes C:\Users\U00001\Desktop\configfile-out.csv"]),
    ("etl/ssis/DupeAlertFail.dtsx", &["reads ssis.temp.source_dupes", "writes demo.dest_dupes", "writes demo.desc_nodupes"]),
    ("etl/ssis/EXECProcess.dtsx", &["? step \"Execute Process Task\""]),
    ("etl/ssis/ExportColumn.dtsx", &["reads demo.export_column", "? step \"Export Column\""]),
    ("etl/ssis/Loader.dtsx", &[r"reads C:\Users\U00001\Desktop\inbound.csv", "writes temp.source_dupes @T15P/SSIS"]),
    ("etl/ssis/Package2.dtsx", &["job Package2"]),
    ("etl/ssis/RunMultu.dtsx", &["job RunMulti", r"starts C:\Users\U00001\source\repos\SSIS.DEMO\SSIS\MSMQRec.dtsx"]),
    ("etl/ssis/SampleSSISWorflow.xml", &["job Demo", r"reads C:\Program Files\Microsoft SQL Server\100", "reads dbo.dimtime", "writes dbo.factcurrencyrate"]),
    ("etl/ssis/Scanner.dtsx", &["reads sales.salesorderdetail", "writes temp.log", "? step \"Script Task\""]),
    ("etl/talend/Create_Lookups_0.1.item", &["job Create_Lookups", "reads /home/user/", "writes alert_lookup", "writes arv_drugs"]),
    ("etl/talend/Discontinuation_reason_0.1.item", &["reads obs", "reads visit", "writes discontinuation_reason"]),
    ("sql/procedures/hive/insert_overwrite_directory.sql", &["reads foo", "writes /path"]),
    ("sql/procedures/hive/insert_overwrite_table_dynamic_partition.sql", &["reads bar", "writes foo"]),
    ("sql/procedures/plsql/create_package_body.sql", &["job emp_mgmt.increase_comm", "writes departments", "calls logger.log_error"]),
    ("sql/procedures/plsql/create_procedure.sql", &["job remove_emp", "job create_email", "writes employees"]),
    ("sql/procedures/teradata/bteq.sql", &["? it has SQL"]),
    ("sql/procedures/teradata/collect_stats.sql", &["names db_1.table_1", "names orders"]),
    ("sql/procedures/teradata/create_table.sql", &["writes sandbox_db.org_descendant", "writes consumos"]),
    ("sql/procedures/teradata/delete.sql", &["reads another_table", "writes my_table"]),
    ("sql/procedures/teradata/locking.sql", &["reads database.mytable"]),
    ("sql/procedures/teradata/select.sql", &["reads mydb.mytable"]),
    ("sql/procedures/teradata/update_from.sql", &["reads t_b", "writes table_name"]),
    ("sql/procedures/tsql/create_procedure.sql", &["job dbo.dosomething", "reads dbo.test", "? it runs code that is not SQL"]),
    ("sql/procedures/tsql/cursor.sql", &["reads some_table"]),
    ("sql/procedures/tsql/merge.sql", &["writes production.productinventory"]),
    ("sql/procedures/tsql/stored_procedure_begin_end.sql", &["job dbo.test_begin_end", "reads tbl2", "job dbo.usp_process_tran_log"]),
    ("sql/procedures/tsql/stored_procedure_single_statement.sql", &["reads stage.ecdc_cases", "writes inter.ecdc_cases", "calls dbo.week_end"]),
    ("workbooks/HsGetVal.xlsx", &["reads /Oracle/SmartView/bin/HsTbar.xla", "cells 2 ", "? link \"HsTbar.xla\" is an add-in"]),
    ("workbooks/SimpleMacro.xls", &["macro Module1.TestMacro"]),
    ("workbooks/SimpleMacro.xlsm", &["macro Module1.TestMacro"]),
    ("workbooks/XRefCalc.xls", &["reads /workbooks/XRefCalcData.xls"]),
    ("workbooks/XRefCalcData.xls", &["cells 0 0"]),
    ("workbooks/bug66682.xlsb", &["? link \"ab\" has lost its path"]),
    ("workbooks/dataValidationTableRange.xlsx", &["reads lds.covenant_regions", "reads lds.days_in_year", "cells 87 "]),
    ("workbooks/errors.xlsx", &["cells 7 ", "? link \"Feuil8\" has lost its path"]),
    ("workbooks/issues.xlsb", &["macro testVBA.test"]),
    ("workbooks/link-external-workbook-a.xlsx", &["writes /workbooks/link-external-workbook-a.xlsx"]),
    ("workbooks/link-external-workbook-b.xlsx", &["reads /workbooks/link-external-workbook-a.xlsx", "cells 1 0"]),
    ("workbooks/pass_protected.xlsx", &["unknown: it is encrypted"]),
    ("workbooks/pivots.xlsx", &["reads /Users/", "cells 22 "]),
    ("workbooks/ref2-56737.xlsx", &["reads /workbooks/56737.xlsx", "cells 10 "]),
    ("workbooks/vba.xlsm", &["macro testVBA.test"]),
    ("workbooks/xlmmacro.xlsm", &["macro Excel 4.0 macro sheet1"]),
];

#[test]
#[ignore = "reads ../shared"]
fn each_file_gives_what_it_holds() {
    for (path, expected) in FILES {
        let found: Vec<_> = read(&format!("/{path}"), corpus(path)).unwrap().iter().flat_map(facts).collect();
        for fact in *expected {
            assert!(found.iter().any(|line| line.starts_with(fact)), "{path} lacks {fact}: {found:#?}");
        }
    }
}

#[test]
#[ignore = "reads ../shared"]
fn a_cut_or_garbled_file_gives_an_answer_or_a_failure_and_no_panic() {
    for (path, _) in FILES {
        let whole = corpus(path);
        for part in 1..8 {
            let (at, mut garbled) = (whole.len() * part / 8, whole.clone());
            garbled[at] ^= 0x5b;
            for bytes in [&whole[..at], &garbled] {
                let failure = crate::documents::read(Path::new(path), bytes).err();
                assert!(
                    failure.is_none_or(|it| it.hint.is_some() && !it.message.ends_with("cannot be parsed")),
                    "{path} at {at}"
                );
            }
        }
    }
}
