---
galaxy_info:
  author: The dimout maintainers
  description: Installs dimout's agent and joins the host to a coordinator
  license: Apache-2.0
  min_ansible_version: "2.14"
  standalone: true
