<coordinator-app xmlns="uri:oozie:coordinator:0.4" name="${app}-coord" frequency="${every}" start="2027-01-01T05:00Z" end="2030-01-01T00:00Z" timezone="America/New_York">
  <datasets><dataset name="raw"><uri-template>hcat://meta:9083/logs/raw/day=${YEAR}${MONTH}${DAY}</uri-template></dataset></datasets>
  <input-events><data-in name="in" dataset="raw"/></input-events>
  <action><workflow><app-path>${nameNode}/apps/daily</app-path></workflow></action>
</coordinator-app>
