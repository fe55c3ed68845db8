---
- name: Install dimout's agent, and join each host to the coordinator
  hosts: "{{ dimout_hosts | default('dimout_agents') }}"
  become: true
  roles:
    - dimout_agent
