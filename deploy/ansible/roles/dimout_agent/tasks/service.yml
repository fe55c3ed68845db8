---
- name: See whether systemd runs the host
  ansible.builtin.stat:
    path: /run/systemd/system
  register: dimout_agent_systemd

- name: Have the agent's unit {{ dimout_agent_service_state }}
  ansible.builtin.systemd:
    name: dimout-agent.service
    state: "{{ dimout_agent_service_state }}"
    enabled: true
  when: dimout_agent_systemd.stat.exists

# The package has entered the script for boot.
- name: Have the agent's init script {{ dimout_agent_service_state }}
  ansible.builtin.shell: |
    {% if dimout_agent_service_state == 'started' %}/usr/share/dimout-agent/init status && exit{% endif %}

    /usr/share/dimout-agent/init restart
  register: dimout_agent_init
  changed_when: "'is running' not in dimout_agent_init.stdout"
  when: not dimout_agent_systemd.stat.exists
