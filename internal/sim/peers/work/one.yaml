# elb_target registers one target, and then reads its health every second.
- hosts: localhost
  gather_facts: false
  tasks:
    - community.aws.elb_target:
        target_group_arn: "{{ group }}"
        target_id: "{{ targets[0].Id }}"
        target_status: healthy
        state: present
