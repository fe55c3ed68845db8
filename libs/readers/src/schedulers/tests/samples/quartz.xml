<coordinator-app xmlns="uri:oozie:coordinator:0.4" name="quartz" frequency="15 22-1 LW JAN-MAR 6#3" start="${start}" end="${end}" timezone="UTC"/>
