use super::check;
use crate::archive::pack;

fn package(name: &str, body: &str) -> String {
    format!(r#"<D:Executable xmlns:D="www.microsoft.com/SqlServer/Dts" D:ObjectName="{name}">{body}</D:Executable>"#)
}

#[test]
fn variables_loops_and_disabled_tasks_are_followed() {
    let body = r#"<D:ConnectionManagers>
      <D:ConnectionManager D:ObjectName="dwh" D:DTSID="{1}" D:CreationName="OLEDB"><D:ObjectData>
        <D:ConnectionManager D:ConnectionString="Data Source=db01;Initial Catalog=dwh;User ID=etl;Password=hunter2"/></D:ObjectData></D:ConnectionManager>
      <D:ConnectionManager D:ObjectName="in" D:CreationName="FLATFILE"><D:PropertyExpression D:Name="ConnectionString">@[User::File]</D:PropertyExpression>
        <D:ObjectData><D:ConnectionManager D:ConnectionString="C:\stale.csv"/></D:ObjectData></D:ConnectionManager>
      <D:ConnectionManager D:ObjectName="out" D:CreationName="FLATFILE"><D:PropertyExpression D:Name="ConnectionString">"D:\\out\\r_" + (DT_WSTR, 4) YEAR(GETDATE()) + RIGHT("0" + (DT_WSTR, 2) MONTH(GETDATE()), 2) + ".csv"</D:PropertyExpression></D:ConnectionManager>
    </D:ConnectionManagers><D:Variables>
      <D:Variable D:Namespace="User" D:ObjectName="File"><D:VariableValue>C:\stale.csv</D:VariableValue></D:Variable>
      <D:Variable D:Namespace="User" D:ObjectName="Table"><D:VariableValue>orders</D:VariableValue></D:Variable>
      <D:Variable D:Namespace="User" D:ObjectName="Late"><D:VariableValue>stale</D:VariableValue></D:Variable>
      <D:Variable D:Namespace="User" D:ObjectName="Loop" D:EvaluateAsExpression="True" D:Expression="@[User::Loop] + @[User::Loop]"/>
      <D:Variable D:Namespace="User" D:ObjectName="Sql" D:EvaluateAsExpression="True" D:Expression='"EXEC dbo.load; DELETE FROM stage." + @[User::Table]'/>
    </D:Variables><D:Executables>
      <D:Executable D:ObjectName="Clear"><D:ObjectData><SqlTaskData Connection="{1}" SqlStmtSourceType="Variable" SqlStatementSource="User::Sql">
        <ResultBinding DtsVariableName="User::Late"/></SqlTaskData></D:ObjectData></D:Executable>
      <D:Executable D:ObjectName="Late"><D:PropertyExpression D:Name="SqlStatementSource">"SELECT * FROM " + @[User::Late]</D:PropertyExpression>
        <D:ObjectData><SqlTaskData Connection="{1}" SqlStatementSource="SELECT * FROM stale"/></D:ObjectData></D:Executable>
      <D:Executable D:ObjectName="Circle"><D:ObjectData><SqlTaskData SqlStmtSourceType="Variable" SqlStatementSource="User::Loop"/></D:ObjectData></D:Executable>
      <D:Executable D:ObjectName="Old" D:Disabled="True"><D:Executables><D:Executable D:ObjectName="Inner">
        <D:ObjectData><SqlTaskData SqlStatementSource="DROP TABLE old"/></D:ObjectData></D:Executable></D:Executables></D:Executable>
      <D:Executable D:ObjectName="Each"><D:ForEachEnumerator D:CreationName="Microsoft.ForEachFileEnumerator"><D:ObjectData>
        <ForEachFileEnumeratorProperties><FEFEProperty Folder="\\files\drop"/><FEFEProperty FileSpec="o_*.csv"/></ForEachFileEnumeratorProperties></D:ObjectData></D:ForEachEnumerator>
        <D:Executables><D:Executable D:ObjectName="Flow"><D:ObjectData><pipeline><components>
          <component name="a"><connections><connection connectionManagerID="Package.ConnectionManagers[in]"/></connections></component>
          <component name="b"><inputs><input/></inputs><connections><connection connectionManagerID="Package.ConnectionManagers[out]"/></connections></component>
        </components></pipeline></D:ObjectData></D:Executable></D:Executables>
        <D:ForEachVariableMappings><D:ForEachVariableMapping D:VariableName="User::File"/></D:ForEachVariableMappings></D:Executable>
    </D:Executables>"#;
    let expected = r#"job Load
        reads \\files\drop\o_{name}.csv
        writes stage.orders @db01/dwh
        writes D:\out\r_{date}.csv
        calls dbo.load @db01/dwh
        off Old
        off Inner
        password etl@db01/dwh
        ? step "Late" has SQL whose tables cannot all be told
        ? step "Circle" takes its SQL from a value that is set at run time"#;
    check("/p/Load.dtsx", package("Load", body), expected);
}

#[test]
fn a_project_shares_its_settings_and_one_bad_package_spoils_no_other() {
    let tasks = r#"<D:Executables>
      <D:Executable D:ObjectName="a"><D:ObjectData><SqlTaskData Connection="{1}" SqlStatementSource="TRUNCATE TABLE t"/></D:ObjectData></D:Executable>
      <D:Executable D:ObjectName="b"><D:ObjectData><ExecutePackageTask><UseProjectReference>True</UseProjectReference>
        <PackageName>My Child.dtsx</PackageName></ExecutePackageTask></D:ObjectData></D:Executable></D:Executables>"#;
    let connection = r#"<ConnectionManager ObjectName="dwh" DTSID="{1}"><PropertyExpression Name="ServerName">@[$Project::Server]</PropertyExpression>
      <ObjectData><ConnectionManager ConnectionString="Data Source=dev;Initial Catalog=dwh"/></ObjectData></ConnectionManager>"#;
    let parameters = r#"<Parameters><Parameter Name="Server"><Properties><Property Name="Value">db01</Property></Properties></Parameter></Parameters>"#;
    let project = pack(&[
        ("Main.dtsx", package("Main", tasks).as_bytes()),
        ("My%20Child.dtsx", br#"<EncryptedData Salt="x"><CipherData/></EncryptedData>"#),
        ("Cut.dtsx", b"<a>"),
        ("dwh.conmgr", connection.as_bytes()),
        ("Project.params", parameters.as_bytes()),
    ]);
    let expected = "job Main
        writes t @db01/dwh
        starts /p/Sales/My Child.dtsx
        job My Child
        unknown: it is encrypted
        job Cut
        unknown: /p/Sales.ispac!Cut.dtsx:1: it is cut off";
    check("/p/Sales.ispac", project, expected);
}

#[test]
fn transfers_mail_and_lookups_name_what_they_use() {
    let body = r#"<D:ConnectionManagers>
      <D:ConnectionManager D:ObjectName="bank" D:CreationName="FTP"><D:ObjectData><D:ConnectionManager>
        <D:FtpConnection D:ConnectionString="ftp.example.com"/></D:ConnectionManager></D:ObjectData></D:ConnectionManager>
      <D:ConnectionManager D:ObjectName="ora" D:CreationName="ADO.NET:System.Data.OracleClient.OracleConnection, Version=4.0">
        <D:ObjectData><D:ConnectionManager D:ConnectionString="Data Source=DWH;"/></D:ObjectData></D:ConnectionManager>
    </D:ConnectionManagers><D:Variables>
      <D:Variable D:Namespace="User" D:ObjectName="In"><D:VariableValue>D:\in</D:VariableValue></D:Variable>
      <D:Variable D:Namespace="User" D:ObjectName="Year"><D:VariableValue>1999</D:VariableValue></D:Variable>
    </D:Variables><D:Executables>
      <D:Executable D:ObjectName="Get"><D:ObjectData><FtpData ConnectionName="bank" TaskOperationType="Receive"
        TaskIsLocalPathVar="True" TaskLocalPath="User::In" TaskRemotePath="/out/rates.csv"/></D:ObjectData></D:Executable>
      <D:Executable D:ObjectName="Years" D:InitExpression="@Year = 2020"><D:Executables><D:Executable D:ObjectName="Mail">
        <D:PropertyExpression D:Name="FileAttachments">"D:\\out\\" + @[User::Year] + ".pdf"</D:PropertyExpression>
        <D:ObjectData><SendMailTaskData/></D:ObjectData></D:Executable></D:Executables></D:Executable>
      <D:Executable><D:ObjectData><SendMailTaskData><Attachments FileName="D:\out\a.csv"/></SendMailTaskData></D:ObjectData></D:Executable>
      <D:Executable><D:ObjectData><TransferSqlServerObjectsTaskData SourceDatabase="live" DestinationDatabase="copy"
        TablesList="1,9,[dbo].[t],"/></D:ObjectData></D:Executable>
      <D:Executable><D:ObjectData><SqlTaskData SqlStatementSource="usp_load"/></D:ObjectData></D:Executable>
      <D:Executable><D:ObjectData><pipeline><components>
        <component componentClassID="Microsoft.BestMatch"><properties><property name="ReferenceTableName">names</property></properties>
          <connections><connection connectionManagerID="ora"/></connections><inputs><input/></inputs><outputs><output/></outputs></component>
        <component componentClassID="Microsoft.Lookup"><properties><property name="SqlCommand">select * from a</property>
          <property name="CacheType">2</property><property name="SqlCommandParam">select * from b where k = ?</property></properties>
          <inputs><input/></inputs><outputs><output/></outputs></component>
        <component name="Sheet" componentClassID="Microsoft.ExcelSource"><properties><property name="OpenRowset">Sheet1$</property></properties></component>
      </components></pipeline></D:ObjectData></D:Executable></D:Executables>"#;
    let expected = r#"job Load
        reads ftp://ftp.example.com/out/rates.csv
        reads D:\out\{name}.pdf
        reads D:\out\a.csv
        reads dbo.t @/live
        reads names @/DWH
        reads b
        reads a
        writes D:\in\rates.csv
        writes dbo.t @/copy
        calls usp_load
        ? step "Mail" has a path that is completed at run time
        ? step "Sheet" has a path that is completed at run time"#;
    check("/p/Load.dtsx", package("Load", body), expected);
}
