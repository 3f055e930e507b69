# For `promtool test rules`: host "bad" has every fault, and host "good" has none.
rule_files: [../../packaging/prometheus/lbctl-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="lbctl",instance="bad"}', values: 0x30}
      - {series: 'up{job="lbctl",instance="good"}', values: 1x30}
      - {series: 'lbctl_limit_state{instance="bad",state="inactive"}', values: 1x30}
      - {series: 'lbctl_limit_state{instance="good",state="inactive"}', values: 0x30}
      - {series: 'lbctl_warnings{instance="bad"}', values: 1x30}
      - {series: 'lbctl_warnings{instance="good"}', values: 0x30}
      - {series: 'lbctl_packets_total{instance="bad",verdict="passed"}', values: 0+6000x30}
      - {series: 'lbctl_packets_total{instance="bad",verdict="dropped"}', values: 0+3000x30}
      - {series: 'lbctl_packets_total{instance="good",verdict="passed"}', values: 0+600000x30}
      - {series: 'lbctl_packets_total{instance="good",verdict="dropped"}', values: 0+3000x30}
      - {series: 'lbctl_table_evictions_total{instance="bad"}', values: 0+600x30}
      - {series: 'lbctl_table_evictions_total{instance="good"}', values: 7x30}
      - {series: 'lbctl_queue_drops_total{instance="bad"}', values: 0+1x30}
      - {series: 'lbctl_queue_drops_total{instance="good"}', values: 7x30}
      - {series: 'lbctl_pool_lease_state{instance="bad",state="held"}', values: 0x30}
      - {series: 'lbctl_pool_lease_state{instance="good",state="held"}', values: 1x30}
      - {series: 'lbctl_pool_hosts_disagree{instance="bad"}', values: 1x30}
      - {series: 'lbctl_pool_hosts_disagree{instance="good"}', values: 0x30}
      - {series: 'lbctl_fair_state{instance="bad",state="flood"}', values: 1x30}
      - {series: 'lbctl_fair_state{instance="good",state="flood"}', values: 0x30}
      - {series: 'lbctl_fair_passed_packets_total{instance="bad",class="regular"}', values: 0+6000x30}
      - {series: 'lbctl_fair_dropped_packets_total{instance="bad",class="regular"}', values: 0+3000x30}
      - {series: 'lbctl_fair_passed_packets_total{instance="good",class="regular"}', values: 0+6000x30}
      - {series: 'lbctl_fair_dropped_packets_total{instance="good",class="regular"}', values: 0+60x30}
      - {series: 'lbctl_parent_factor_ratio{instance="bad"}', values: 0.3x30}
      - {series: 'lbctl_parent_factor_ratio{instance="good"}', values: 0.9x30}
      - {series: 'lbctl_received_packets_total{instance="bad"}', values: 0+6000x14 90000+3000000x15}
      - {series: 'lbctl_received_packets_total{instance="good"}', values: 0+3000000x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="bad"}', value: 12}]
