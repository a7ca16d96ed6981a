# `promtool test rules`. Each test lists all that fires, so a false alarm fails it too.
rule_files: [../../deploy/alerts.yml]

tests:
  - name: one instance down, and a few bad signatures, are no alarm
    interval: 1m
    input_series:
      - { series: 'landbot_database_up{instance="a"}', values: 1x300 }
      - { series: 'landbot_leader{instance="a"}', values: 1x300 }
      - { series: 'landbot_leader{instance="b"}', values: 0x10 stale }
      - { series: landbot_last_turn_timestamp_seconds, values: 0x60 3660+60x240 }
      - { series: landbot_troubles, values: 0x280 1x20 }
      - { series: 'landbot_paused{repo="a/b", by="maintainer"}', values: 1x300 }
      - { series: landbot_github_quota_remaining, values: 600x300 }
      - { series: landbot_github_quota_limit, values: 5000x300 }
      - { series: 'landbot_webhooks_total{service="github", outcome="accepted"}', values: 0+1x300 }
      - { series: 'landbot_webhooks_total{service="github", outcome="unauthorized"}', values: 0+1x300 }
      - { series: 'landbot_red_since_timestamp_seconds{repo="a/b"}', values: 7200x300 }
      - { series: 'landbot_revert_opened_timestamp_seconds{repo="a/b"}', values: 14400x300 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname, repo) (ALERTS{alertstate="firing"})', eval_time: 50m, exp_samples: [] }
      - { expr: *firing, eval_time: 5h, exp_samples: [] }

  - name: every instance down
    interval: 1m
    input_series:
      - { series: 'landbot_leader{job="kubernetes-pods", instance="a"}', values: 1x10 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="LandbotDown"}', value: 1 }]

  - name: the database is gone, and the lease with it
    interval: 1m
    input_series:
      - { series: 'landbot_database_up{instance="a"}', values: 0x10 }
      - { series: 'landbot_leader{instance="a"}', values: 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LandbotDatabaseDown"}', value: 1 }
          - { labels: '{alertname="LandbotHasNoLeader"}', value: 1 }

  - name: the first turn never ends
    interval: 1m
    input_series:
      - { series: landbot_leader, values: 1x130 }
      - { series: landbot_last_turn_timestamp_seconds, values: 0x130 }
    promql_expr_test:
      - expr: *firing
        eval_time: 130m
        exp_samples: [{ labels: '{alertname="LandbotNeverStarted"}', value: 1 }]

  - name: two instances that tell of the same faults raise each alarm once
    interval: 1m
    input_series:
      - { series: landbot_leader, values: 1x300 }
      - { series: 'landbot_last_turn_timestamp_seconds{instance="a"}', values: 60x300 }
      - { series: 'landbot_last_turn_timestamp_seconds{instance="b"}', values: 60x300 }
      - { series: 'landbot_troubles{instance="a"}', values: 2x300 }
      - { series: 'landbot_troubles{instance="b"}', values: 2x300 }
      - { series: 'landbot_paused{instance="a", repo="a/b", by="breaker"}', values: 1x300 }
      - { series: 'landbot_paused{instance="b", repo="a/b", by="breaker"}', values: 1x300 }
      - { series: landbot_github_quota_remaining, values: 400x300 }
      - { series: landbot_github_quota_limit, values: 5000x300 }
      - { series: 'landbot_webhooks_total{service="github", outcome="accepted"}', values: 7x300 }
      - { series: 'landbot_webhooks_total{service="github", outcome="unauthorized"}', values: 0+1x300 }
      - { series: 'landbot_red_since_timestamp_seconds{instance="a", repo="a/b"}', values: 60x300 }
      - { series: 'landbot_red_since_timestamp_seconds{instance="b", repo="a/b"}', values: 60x300 }
      - { series: 'landbot_revert_opened_timestamp_seconds{repo="a/b"}', values: 120x300 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="LandbotStalled"}', value: 1 }
          - { labels: '{alertname="LandbotInTrouble"}', value: 1 }
          - { labels: '{alertname="LandbotBreakerTripped", repo="a/b"}', value: 1 }
          - { labels: '{alertname="LandbotQuotaLow"}', value: 1 }
          - { labels: '{alertname="LandbotRefusesWebhooks"}', value: 1 }
          - { labels: '{alertname="BranchStaysRed", repo="a/b"}', value: 1 }
          - { labels: '{alertname="RevertWaits", repo="a/b"}', value: 1 }
