# promtool test rules alerts-test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy service with one of two bots down raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="handraise", instance="a"}', values: 1x20}
      - {series: 'up{job="handraise", instance="b"}', values: 0x20}
      - {series: handraise_timer_lag_seconds, values: 0x20}
      - {series: handraise_audit_unchained_events, values: 3x20}
      - {series: 'handraise_delivery_backlog{connector="slack"}', values: 0x10 4 0x8}
      - {series: 'handraise_delivery_failures_total{connector="slack"}', values: 7x20}
      - {series: handraise_oldest_open_request_age_seconds, values: 0+60x20}
      - {series: handraise_audit_unsealed_age_seconds, values: 50x20}
      - {series: handraise_redis_used_bytes, values: 900x20}
      - {series: handraise_redis_max_bytes, values: 0x20}
      - {series: handraise_config_rejected, values: 0x20}
      - {series: handraise_stop_switches, values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="handraise"}', values: 0x20}
      - {series: handraise_timer_lag_seconds, values: 0+60x20}
      - {series: 'handraise_delivery_lag_seconds_bucket{connector="slack", le="30.0"}', values: 0x20}
      - {series: 'handraise_delivery_lag_seconds_bucket{connector="slack", le="60.0"}', values: 0+1x20}
      - {series: 'handraise_delivery_lag_seconds_bucket{connector="slack", le="+Inf"}', values: 0+1x20}
      - {series: 'handraise_delivery_backlog{connector="slack"}', values: 4x20}
      - {series: 'handraise_delivery_failures_total{connector="slack"}', values: 0x15 1x4}
      - {series: handraise_oldest_open_request_age_seconds, values: 20000x20}
      - {series: handraise_audit_unsealed_age_seconds, values: 0+60x20}
      - {series: handraise_redis_used_bytes, values: 900x20}
      - {series: handraise_redis_max_bytes, values: 1000x20}
      - {series: handraise_config_rejected, values: 1x20}
      - {series: handraise_stop_switches, values: 1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 10}]
