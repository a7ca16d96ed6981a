# Prometheus alert rules for one landbot, on any number of instances, under any job name.
groups:
  - name: landbot
    rules:
      # Every instance that answers gives this metric.
      - alert: LandbotDown
        expr: absent(landbot_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No instance answers. Read its log, and run `landbot doctor`.

      - alert: LandbotDatabaseDown
        expr: landbot_database_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database, so it stores no webhook and writes nothing."

      - alert: LandbotHasNoLeader
        expr: max(landbot_leader) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No instance holds the lease, so nothing is decided.

      # Before the first turn the time is 0, and a first clone may take an hour.
      - alert: LandbotStalled
        expr: time() - (max(landbot_last_turn_timestamp_seconds) > 0) > 15 * 60
        labels: { severity: critical }
        annotations:
          summary: landbot has finished no turn for 15 minutes. Read the leader's log.

      - alert: LandbotNeverStarted
        expr: max(landbot_last_turn_timestamp_seconds) == 0
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: landbot has not finished its first turn. Its log shows how far the clone is.

      - alert: LandbotInTrouble
        expr: max(landbot_troubles) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: landbot cannot read or write something. `landbot status` says what.

      - alert: LandbotBreakerTripped
        expr: max by (repo) (landbot_paused{by="breaker"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "landbot blamed wrongly in {{ $labels.repo }}, and only comments until a maintainer says `/landbot resume`."

      - alert: LandbotQuotaLow
        expr: min(landbot_github_quota_remaining / landbot_github_quota_limit) < 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            Under a tenth of an hourly quota at GitHub is left. If `landbot_github_quota_limit` is 500, it is that of
            writes: the log shows what is written so often. Otherwise lengthen `timing.poll`.

      # Strangers, and Discord on purpose, send bad signatures too. A wrong secret lets none through.
      - alert: LandbotRefusesWebhooks
        expr: >
          sum(increase(landbot_webhooks_total{service="github", outcome!="accepted"}[15m])) > 0
          unless sum(increase(landbot_webhooks_total{service="github", outcome="accepted"}[15m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: GitHub's webhooks arrive, and none is accepted. Run `landbot doctor`.

      - alert: BranchStaysRed
        expr: time() - min by (repo) (landbot_red_since_timestamp_seconds) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.repo }} has been red for 4 hours. The status page says why."

      - alert: RevertWaits
        expr: time() - min by (repo) (landbot_revert_opened_timestamp_seconds) > 2 * 3600
        labels: { severity: warning }
        annotations:
          summary: "A revert in {{ $labels.repo }} has been open for 2 hours. Land it or close it."
