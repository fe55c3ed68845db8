---
- name: Restart the agent
  ansible.builtin.include_tasks: service.yml
  vars:
    dimout_agent_service_state: restarted
