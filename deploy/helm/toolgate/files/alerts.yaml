# Prometheus alert rules for one installation. docs/telemetry.md describes the metrics.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateCallsUnavailable
        expr: sum(rate(toolgate_calls_total{outcome="unavailable"}[5m])) > 0.01 * sum(rate(toolgate_calls_total[5m]))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls are refused as unavailable.
          description: Gating's log names the service or store that does not answer.
      - alert: ToolgateOutcomeUnknown
        expr: sum(increase(toolgate_audit_events_total{status="unknown"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A change was sent to an app, and its answer was lost.
          description: Run `toolgate audit list --status unknown`, and check each action in the app.
      - alert: ToolgateAppFailing
        expr: >-
          sum(rate(toolgate_app_request_duration_seconds_count{status=~"5xx|none"}[5m]))
          > 0.1 * sum(rate(toolgate_app_request_duration_seconds_count[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 10% of requests to apps fail or go unanswered.
          description: Run `toolgate audit list --status errored` to see which tools.
      - alert: ToolgateAuditCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(toolgate_audit_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits to the audit log take over half a second, and every call waits for one.
          description: Look at the load and the disk of its database.
      - alert: ToolgateAuditQueueFilling
        expr: toolgate_audit_queued_events > 4096
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The audit queue is over half full. When it is full, calls are refused.
          description: Look at the load and the disk of its database.
      - alert: ToolgateAuditNotSigned
        expr: time() - toolgate_audit_signed_timestamp_seconds > 120
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Audit events have gone without a checkpoint for minutes.
          description: The store does not answer, or the log was changed in it. The audit service's log says which.
      - alert: ToolgateOutcomeDropped
        expr: sum(increase(toolgate_dropped_outcomes_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Gating gave up recording how a call ended, so the audit log will say `unknown`.
          description: Gating's log has the action and its real status, under "gave up recording an outcome".
      - alert: ToolgateNotificationsFailing
        expr: sum(increase(toolgate_notifications_total{outcome=~"failed|dropped"}[15m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Notifications are not being delivered, so approvers may not know that calls wait.
          description: The console's Approvals page and gating's log name the channel and the cause.
      # These two can count before the first scrape, which increase() would miss. They fire until the process restarts.
      - alert: ToolgateAuditRecordDamaged
        expr: toolgate_audit_set_aside_total > 0
        labels: { severity: critical }
        annotations:
          summary: An open action's record is damaged, so it gets no ending.
          description: The audit service's log names the action. Check it in the app, and verify an export of the log.
      - alert: ToolgateChangeNotRecorded
        expr: toolgate_outbox_set_aside_total > 0
        labels: { severity: critical }
        annotations:
          summary: A change was made in the registry, and its record cannot be handed to the audit log.
          description: The registry's log has the cause. The record stays in its outbox, and is tried at each start.
