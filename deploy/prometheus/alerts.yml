# Pageline's alerts. docs/monitoring.md explains them, and alerts.test.yml tests them.
groups:
  - name: pageline-queue
    rules:
      # By lane alone: a job that moves on to another stage must not restart the wait.
      - alert: PagelineOldestJobTooOld
        expr: >
          max by (lane) (pageline_oldest_job_age_seconds)
          > min by (lane) (pageline_oldest_job_threshold_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The oldest {{ $labels.lane }} job has waited {{ $value | humanizeDuration }}.
          runbook_url: docs/runbooks.md#an-old-job

      - alert: PagelineJobAgeMissing
        expr: absent(pageline_oldest_job_age_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Neither intake nor the ledger reports the age of the oldest job.
          runbook_url: docs/runbooks.md#missing-figures

      - alert: PagelineStagePausedBySpike
        expr: max by (stage) (pageline_stage_paused{alert="true"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A spike of dead letters paused {{ $labels.stage }}.
          runbook_url: docs/runbooks.md#a-dead-letter-spike

  - name: pageline-freshness
    rules:
      # 14.4 spends 2% of 30 days' budget in an hour. The short window ends the alert promptly.
      - alert: PagelineFreshnessBurnFast
        expr: >
          max(pageline_monitor_freshness_burn_rate{window="1h"}) > 14.4
          and max(pageline_monitor_freshness_burn_rate{window="5m"}) > 14.4
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Jobs are late {{ $value | humanize }} times as often as the target allows.
          runbook_url: docs/runbooks.md#late-jobs

      # One bad moment stays in the hour's figure for an hour, so this waits for longer.
      - alert: PagelineFreshnessBurnSlow
        expr: max(pageline_monitor_freshness_burn_rate{window="1h"}) > 3
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: For two hours, jobs have been late more often than the target allows.
          runbook_url: docs/runbooks.md#late-jobs

      - alert: PagelineMonitorStale
        expr: >
          time() - max(pageline_monitor_updated_timestamp_seconds) > 120
          or absent(pageline_monitor_updated_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor is not up to date, so the burn and rejection alerts are blind.
          runbook_url: docs/runbooks.md#missing-figures

  # A counter first appears with its first counts, which increase() does not see. So a series that
  # is younger than the window counts with its whole value.
  - name: pageline-failures
    rules:
      - alert: PagelineRejectionRateHigh
        expr: >
          max by (recipe) (pageline_monitor_rejection_ratio) > 0.1
          and on () sum(
            (
              pageline_jobs_ended_total{outcome="rejected"}
              unless pageline_jobs_ended_total offset 1h
            )
            or increase(pageline_jobs_ended_total{outcome="rejected"}[1h])
          ) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the jobs on {{ $labels.recipe }} are rejected."
          runbook_url: docs/runbooks.md#many-rejections

      - alert: PagelineDeadLetters
        expr: >
          sum by (stage, reason) (
            (pageline_dead_letters_total unless pageline_dead_letters_total offset 15m)
            or increase(pageline_dead_letters_total[15m])
          ) >= 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} has many new dead letters for {{ $labels.reason }}."
          runbook_url: docs/runbooks.md#dead-letters

      # Upstream can mend a rejection. A failed job waits for an operator, so one is enough.
      - alert: PagelineJobFailed
        expr: >
          sum(
            (
              pageline_jobs_ended_total{outcome="failed"}
              unless pageline_jobs_ended_total offset 15m
            )
            or increase(pageline_jobs_ended_total{outcome="failed"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A job failed, and waits for an operator.
          runbook_url: docs/runbooks.md#dead-letters

  - name: pageline-temporary-files
    rules:
      - alert: PagelineTemporaryFilesMany
        expr: pageline_temporary_files > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} temporary files."
          runbook_url: docs/runbooks.md#temporary-files

      - alert: PagelineTemporaryBytesHigh
        expr: pageline_temporary_bytes > 4 * 1024 ^ 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanize1024 }}B of temporary files."
          runbook_url: docs/runbooks.md#temporary-files
