---
# dpkg and rpm themselves, since the packages need nothing else, and an old host's repositories have often gone.
- name: Ask for the installed version of {{ dimout_agent_package }}
  ansible.builtin.command:
    argv: "{{ dimout_agent_tool.query + [dimout_agent_package] }}"
  register: dimout_agent_query
  changed_when: false
  failed_when: dimout_agent_query.rc not in [0, 1]
  check_mode: false

- name: Remove {{ dimout_agent_package }}
  ansible.builtin.command:
    argv: "{{ dimout_agent_tool.remove + [dimout_agent_package] }}"
  changed_when: true
  when: dimout_agent_state == 'absent' and ' installed ' in dimout_agent_query.stdout

- name: Find the release's package of {{ dimout_agent_package }}
  ansible.builtin.assert:
    that: dimout_agent_files | length == 1
    fail_msg: >-
      {{ dimout_agent_release }} has {{ dimout_agent_files | length }} .{{ dimout_agent_format }} files of {{ dimout_agent_package }}.
      Set dimout_agent_release to the folder that deploy/release wrote.
    quiet: true
  when: dimout_agent_state == 'present'

- name: Bring the host to that version
  when: dimout_agent_state == 'present' and not dimout_agent_query.stdout.endswith(' installed ' ~ dimout_agent_files[0] | basename)
  block:
    - name: Copy the package of {{ dimout_agent_package }}
      ansible.builtin.copy:
        src: "{{ dimout_agent_files[0] }}"
        dest: "{{ dimout_agent_copy }}"
        mode: "0600"

    - name: Install {{ dimout_agent_package }}
      ansible.builtin.command:
        argv: "{{ dimout_agent_tool.install + [dimout_agent_copy] }}"
      changed_when: true
  always:
    - name: Remove the copy
      ansible.builtin.file:
        path: "{{ dimout_agent_copy }}"
        state: absent
