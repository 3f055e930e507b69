# Example alerts for `lbctl metrics`. They take the scrape job to be named "lbctl".
groups:
  - name: lbctl
    rules:
      - alert: LbctlDown
        expr: up{job="lbctl"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics"
          description: The exporter is not running, or lbctl is attached to no interface.

      - alert: LbctlLimitInactive
        expr: lbctl_limit_state{state="inactive"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.limit }} on {{ $labels.interface }} limits nothing"
          description: "`lbctl stats` names the cause, such as a hook that was removed, and the remedy."

      - alert: LbctlNeedsAttention
        expr: lbctl_warnings > 0 or lbctl_unreadable_interfaces > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "lbctl on {{ $labels.instance }} has a warning"
          description: "`lbctl stats` names the cause and the remedy."

      - alert: LbctlDroppingHeavily
        expr: |
          sum without (verdict) (rate(lbctl_packets_total{verdict="dropped"}[5m]))
            / sum without (verdict) (rate(lbctl_packets_total[5m])) > 0.1
          and sum without (verdict) (rate(lbctl_packets_total{verdict="passed"}[5m])) > 0
          and sum without (verdict) (rate(lbctl_packets_total{verdict="dropped"}[5m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} drops {{ $value | humanizePercentage }} of its packets"
          description: "`lbctl flows` shows whose they are."

      - alert: LbctlFlood
        expr: lbctl_fair_state{state="flood"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} on {{ $labels.interface }} is under a flood"
          description: "`lbctl stats` shows who gets through, and `lbctl top` what is arriving."

      # It needs no limit. The usual rate is that of the hour that ended ten minutes ago.
      - alert: LbctlSurge
        expr: |
          rate(lbctl_received_packets_total[2m]) > 5000
          and rate(lbctl_received_packets_total[2m])
            > 10 * rate(lbctl_received_packets_total[1h] offset 10m)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.interface }} receives {{ $value | humanize }} packets a second"
          description: "That is ten times the usual. `lbctl top` tells a flood from a download."

      - alert: LbctlRegularsDropped
        expr: |
          rate(lbctl_fair_dropped_packets_total{class="regular"}[5m])
            > 0.1 * rate(lbctl_fair_passed_packets_total{class="regular"}[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.limit }} drops packets of the clients that it knows"
          description: Either the rate is too low for them, or some send more than their share.

      - alert: LbctlParentCongested
        expr: avg_over_time(lbctl_parent_factor_ratio[10m]) < 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Children of {{ $labels.parent }} get {{ $value | humanizePercentage }} of their rates"
          description: The link is too small for its plans. `lbctl stats` shows the tree.

      - alert: LbctlTableEvicting
        expr: rate(lbctl_table_evictions_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The flow table of {{ $labels.interface }} is full"
          description: Either a flood is under way, or it needs a larger `lbctl attach --flows`.

      - alert: LbctlQueueDropping
        expr: rate(lbctl_queue_drops_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "fq on {{ $labels.interface }} drops packets that no limit refused"
          description: Attach again with a larger --queue or --horizon.

      - alert: LbctlNoLease
        expr: lbctl_pool_lease_state{state="held"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no lease in pool {{ $labels.pool }}"
          description: Check that `lbctl sync` runs and reaches Redis.

      - alert: LbctlPoolDisagrees
        expr: lbctl_pool_hosts_disagree == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hosts have different rates for pool {{ $labels.pool }}"
          description: The lowest holds. Give the limit the same rate on every host.
