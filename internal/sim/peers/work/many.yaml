# elb_target takes one target a task: in a loop they wait one after another,
# and with async each spends the rate limit by itself. elb_target_group
# registers them all in one call. Its own wait looks at the first target only,
# so a second task waits for them all.
- hosts: localhost
  gather_facts: false
  tasks:
    - community.aws.elb_target_group:
        name: "{{ group.split('/')[1] }}"
        vpc_id: "{{ vpc }}"
        protocol: http
        port: 80
        targets: "{{ targets }}"
        state: present
    - community.aws.elb_target_group_info:
        target_group_arns: ["{{ group }}"]
        collect_targets_health: true
      register: read
      until: >-
        read.target_groups[0].targets_health_description
        | selectattr('target_health.state', 'eq', 'healthy') | list | length == targets | length
      delay: 1
      retries: 120
