---
- name: Check the settings
  ansible.builtin.assert:
    that:
      - dimout_agent_state in ['present', 'absent']
      - dimout_agent_format in ['deb', 'rpm']
      - ansible_facts.architecture == 'x86_64'
    quiet: true

- name: Install, upgrade or remove the packages
  ansible.builtin.include_tasks: package.yml
  loop: "{{ ['dimout-agent'] + (['dimout'] if dimout_agent_with_cli | bool else []) }}"
  loop_control:
    loop_var: dimout_agent_package

- name: Set up the agent
  ansible.builtin.include_tasks: agent.yml
  when: dimout_agent_state == 'present'
