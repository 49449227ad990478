# Every bot reports the same figures, from Redis. Combine them with max, never with sum.
groups:
  - name: handraise
    rules:
      - alert: HandraiseDown
        expr: absent(up{job="handraise"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No bot answers, or Redis is down. Agents are blocked, and nothing is approved.
      - alert: HandraiseTimersStalled
        expr: max(handraise_timer_lag_seconds) > 60 or max(min_over_time(handraise_audit_unchained_events[5m])) > 500
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Escalations, time-outs or the chain are behind. Check that the timers part runs.
      - alert: HandraiseCardsLate
        expr: >-
          max by (connector) (histogram_quantile(0.9, rate(handraise_delivery_lag_seconds_bucket[10m]))) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cards take over 30 s to reach {{ $labels.connector }}.
      - alert: HandraiseBacklog
        expr: max by (connector) (handraise_delivery_backlog) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has been owed cards for 15 minutes. Check the workers."
      - alert: HandraiseDeliveryFailing
        expr: max by (connector) (increase(handraise_delivery_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Deliveries to {{ $labels.connector }} fail. The operations page has the cause.
      - alert: HandraiseRequestWaiting
        expr: max(handraise_oldest_open_request_age_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: A request has waited over four hours for a person.
      - alert: HandraiseRecordUnsealed
        expr: max(handraise_audit_unsealed_age_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: Events are not being sealed. Check the file store.
      - alert: HandraiseRedisNearlyFull
        expr: max(handraise_redis_used_bytes / (handraise_redis_max_bytes > 0)) > 0.8
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Redis is over 80% of maxmemory. Raise it, or shorten retention.
      - alert: HandraiseConfigRejected
        expr: handraise_config_rejected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a changed config and runs the old one. Run handraise check."
      - alert: HandraiseAgentsStopped
        expr: max(handraise_stop_switches) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stop switch is on. If no admin set it, Redis went back in time; see Restore in docs/guides/operations.md.
