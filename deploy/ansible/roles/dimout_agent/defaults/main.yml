---
# The folder that deploy/release wrote, on the control machine.
dimout_agent_release: "{{ playbook_dir }}/../../target/release-files"
# From `dimout hosts invite --count N`. Only hosts that have not joined use it.
dimout_agent_token: "{{ lookup('ansible.builtin.env', 'DIMOUT_JOIN_TOKEN') }}"
# What the coordinator calls the host.
dimout_agent_name: "{{ ansible_facts.nodename }}"
# The text of agent.toml. With none the host's own file is left alone, and with no file the agent only observes.
dimout_agent_config: null
# Variables for the agent and its guards, such as DIMOUT_PROXY. With none the host's own file is left alone.
dimout_agent_environment: null
# Also install `dimout`, which the agent needs to compare tables.
dimout_agent_with_cli: false
dimout_agent_format: "{{ 'deb' if ansible_facts.os_family == 'Debian' else 'rpm' }}"
# `absent` restores what is open, and removes the agent. Its folder stays.
dimout_agent_state: present
