<workflow-app xmlns="uri:oozie:workflow:0.5" name="${app}-wf">
  <action name="pull"><sqoop xmlns="uri:oozie:sqoop-action:0.2">
    <command>import --connect jdbc:mysql://db01/shop --username etl --password ${dbPassword} --table orders --target-dir ${nameNode}/raw/orders</command>
  </sqoop><ok to="sum"/></action>
  <action name="sum"><hive2 xmlns="uri:oozie:hive2-action:0.2">
    <query>INSERT OVERWRITE TABLE ${app}.totals SELECT * FROM logs.raw</query>
  </hive2></action>
</workflow-app>
