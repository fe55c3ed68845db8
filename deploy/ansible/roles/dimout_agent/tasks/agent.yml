---
- name: Write agent.toml
  ansible.builtin.copy:
    content: "{{ dimout_agent_config }}"
    dest: /etc/dimout/agent.toml
    mode: "0600"
    # A mistake then leaves the old file, and the agent that runs on it, as they are.
    validate: /usr/bin/dimout-agent check-config %s
  diff: false
  when: dimout_agent_config is not none
  notify: Restart the agent

- name: Write agent.env
  ansible.builtin.copy:
    content: "{{ dimout_agent_environment.items() | map('join', '=') | join('\n') }}\n"
    dest: /etc/dimout/agent.env
    mode: "0600"
  diff: false
  when: dimout_agent_environment is not none
  notify: Restart the agent

- name: See whether the host has joined
  ansible.builtin.stat:
    path: /var/lib/dimout-agent/identity.json
    get_checksum: false
  register: dimout_agent_identity

- name: Join the coordinator
  when: not dimout_agent_identity.stat.exists
  block:
    - name: Check that there is a token
      ansible.builtin.assert:
        that: dimout_agent_token | length > 0
        fail_msg: Set DIMOUT_JOIN_TOKEN or dimout_agent_token to what `dimout hosts invite --count N` prints.
        quiet: true

    - name: Join
      ansible.builtin.command:
        argv: [/usr/bin/dimout-agent, join, "-", --name, "{{ dimout_agent_name }}"]
        stdin: "{{ dimout_agent_token }}"
      environment: "{{ dimout_agent_environment or {} }}"
      register: dimout_agent_joining
      changed_when: true
      failed_when: false
      no_log: true

    # Apart, since the task that holds the token shows nothing.
    - name: Say why it could not join
      ansible.builtin.fail:
        msg: "{{ dimout_agent_joining.stderr }}"
      when: dimout_agent_joining.rc | default(0) != 0

- name: Apply new settings
  ansible.builtin.meta: flush_handlers

- name: Start the agent
  ansible.builtin.include_tasks: service.yml
  vars:
    dimout_agent_service_state: started
  when: dimout_agent_identity.stat.exists or not ansible_check_mode
