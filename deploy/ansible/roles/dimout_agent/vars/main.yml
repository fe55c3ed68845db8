---
# Each query ends in the name of the file that the installed version came from.
dimout_agent_tools:
  deb:
    query: [dpkg-query, --show, "--showformat=${Status} ${Package}_${Version}_${Architecture}.deb"]
    install: [dpkg, --install]
    remove: [dpkg, --remove]
    file: _[0-9]*.deb
  rpm:
    query: [rpm, --query, "--queryformat=is installed %{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}.rpm"]
    install: [rpm, --upgrade, --oldpackage]
    remove: [rpm, --erase]
    file: -[0-9]*.rpm
dimout_agent_tool: "{{ dimout_agent_tools[dimout_agent_format] }}"
dimout_agent_files: "{{ query('ansible.builtin.fileglob', dimout_agent_release ~ '/' ~ dimout_agent_package ~ dimout_agent_tool.file) }}"
dimout_agent_copy: /var/cache/{{ dimout_agent_package }}.{{ dimout_agent_format }}
