# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: each lane has its own threshold, and the alert follows a job between stages
    interval: 1m
    input_series:
      - series: pageline_oldest_job_age_seconds{lane="interactive", stage="preprocessing", instance="ledger"}
        values: 0 30 90 0 0 0
      - series: pageline_oldest_job_age_seconds{lane="interactive", stage="ocr", instance="ledger"}
        values: 0 0 0 150 210 0
      - series: pageline_oldest_job_age_seconds{lane="interactive", stage="ocr", instance="intake"}
        values: 0 0 0 149 209 0
      - series: pageline_oldest_job_age_seconds{lane="batch", stage="ocr", instance="ledger"}
        values: 500+60x5
      - series: pageline_oldest_job_threshold_seconds{lane="interactive", instance="ledger"}
        values: 60+0x5
      - series: pageline_oldest_job_threshold_seconds{lane="interactive", instance="intake"}
        values: 60+0x5
      - series: pageline_oldest_job_threshold_seconds{lane="batch", instance="ledger"}
        values: 900+0x5
    alert_rule_test:
      - {eval_time: 2m, alertname: PagelineOldestJobTooOld, exp_alerts: []}
      - eval_time: 3m
        alertname: PagelineOldestJobTooOld
        exp_alerts:
          - exp_labels: {severity: critical, lane: interactive}
            exp_annotations:
              summary: The oldest interactive job has waited 2m 30s.
              runbook_url: docs/runbooks.md#an-old-job
      - {eval_time: 5m, alertname: PagelineOldestJobTooOld, exp_alerts: []}

  - name: the age is missing only when nobody reports it
    interval: 1m
    input_series:
      - series: pageline_oldest_job_age_seconds{instance="ledger"}
        values: 0 stale
      - series: pageline_oldest_job_age_seconds{instance="intake"}
        values: 0+0x4 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: PagelineJobAgeMissing, exp_alerts: []}
      - eval_time: 7m
        alertname: PagelineJobAgeMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Neither intake nor the ledger reports the age of the oldest job.
              runbook_url: docs/runbooks.md#missing-figures

  - name: an operator's own pause is no alert
    interval: 1m
    input_series:
      - series: pageline_stage_paused{stage="ocr", alert="true"}
        values: 0 1 0
      - series: pageline_stage_paused{stage="publisher", alert="false"}
        values: 1 1 1
    alert_rule_test:
      - eval_time: 1m
        alertname: PagelineStagePausedBySpike
        exp_alerts:
          - exp_labels: {severity: critical, stage: ocr}
            exp_annotations:
              summary: A spike of dead letters paused ocr.
              runbook_url: docs/runbooks.md#a-dead-letter-spike
      - {eval_time: 2m, alertname: PagelineStagePausedBySpike, exp_alerts: []}

  - name: a fast burn needs both windows
    interval: 1m
    input_series:
      - series: pageline_monitor_freshness_burn_rate{window="5m"}
        values: 50+0x9 0
      - series: pageline_monitor_freshness_burn_rate{window="1h"}
        values: 2+0x4 20+0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: PagelineFreshnessBurnFast, exp_alerts: []}
      - eval_time: 8m
        alertname: PagelineFreshnessBurnFast
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Jobs are late 20 times as often as the target allows.
              runbook_url: docs/runbooks.md#late-jobs
      - {eval_time: 10m, alertname: PagelineFreshnessBurnFast, exp_alerts: []}

  - name: a slow burn must outlast the window
    interval: 1m
    input_series:
      - series: pageline_monitor_freshness_burn_rate{window="1h"}
        values: 4+0x125
    alert_rule_test:
      - {eval_time: 61m, alertname: PagelineFreshnessBurnSlow, exp_alerts: []}
      - eval_time: 121m
        alertname: PagelineFreshnessBurnSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: For two hours, jobs have been late more often than the target allows.
              runbook_url: docs/runbooks.md#late-jobs

  - name: the monitor stands still
    interval: 1m
    input_series:
      - series: pageline_monitor_updated_timestamp_seconds
        values: 0+60x15 900+0x15
    alert_rule_test:
      - {eval_time: 15m, alertname: PagelineMonitorStale, exp_alerts: []}
      - eval_time: 30m
        alertname: PagelineMonitorStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The monitor is not up to date, so the burn and rejection alerts are blind.
              runbook_url: docs/runbooks.md#missing-figures

  - name: the monitor is gone
    interval: 1m
    input_series:
      - series: pageline_monitor_updated_timestamp_seconds
        values: 0 stale
    alert_rule_test:
      - eval_time: 12m
        alertname: PagelineMonitorStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The monitor is not up to date, so the burn and rejection alerts are blind.
              runbook_url: docs/runbooks.md#missing-figures

  - name: a few bad files in a quiet hour are no rejection rate
    interval: 1m
    input_series:
      - series: pageline_monitor_rejection_ratio{recipe="ppocr-1"}
        values: 0.25+0x30
      - series: pageline_monitor_rejection_ratio{recipe="tesseract-1"}
        values: 0.02+0x30
      - series: pageline_jobs_ended_total{outcome="rejected"}
        values: 2+0x14 12+0x15
      - series: pageline_jobs_ended_total{outcome="ready"}
        values: 100+10x30
    alert_rule_test:
      - {eval_time: 14m, alertname: PagelineRejectionRateHigh, exp_alerts: []}
      - eval_time: 26m
        alertname: PagelineRejectionRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, recipe: ppocr-1}
            exp_annotations:
              summary: 25% of the jobs on ppocr-1 are rejected.
              runbook_url: docs/runbooks.md#many-rejections

  - name: dead letters count from the first scrape, and old ones do not
    interval: 1m
    input_series:
      - series: pageline_dead_letters_total{stage="ocr", reason="timed_out"}
        values: _ 12+0x28 30+0x5
      - series: pageline_dead_letters_total{stage="preprocessing", reason="encrypted"}
        values: 1+0x35
    alert_rule_test:
      - eval_time: 1m
        alertname: PagelineDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: ocr, reason: timed_out}
            exp_annotations:
              summary: ocr has many new dead letters for timed_out.
              runbook_url: docs/runbooks.md#dead-letters
      - {eval_time: 20m, alertname: PagelineDeadLetters, exp_alerts: []}
      - eval_time: 31m
        alertname: PagelineDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: ocr, reason: timed_out}
            exp_annotations:
              summary: ocr has many new dead letters for timed_out.
              runbook_url: docs/runbooks.md#dead-letters

  - name: one failed job is enough, also the first
    interval: 1m
    input_series:
      - series: pageline_jobs_ended_total{outcome="failed"}
        values: _ _ 1+0x27 2+0x5
      - series: pageline_jobs_ended_total{outcome="rejected"}
        values: 1+1x35
    alert_rule_test:
      - {eval_time: 1m, alertname: PagelineJobFailed, exp_alerts: []}
      - eval_time: 2m
        alertname: PagelineJobFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A job failed, and waits for an operator.
              runbook_url: docs/runbooks.md#dead-letters
      - {eval_time: 20m, alertname: PagelineJobFailed, exp_alerts: []}
      - eval_time: 31m
        alertname: PagelineJobFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A job failed, and waits for an operator.
              runbook_url: docs/runbooks.md#dead-letters

  - name: temporary files alert when they stay
    interval: 1m
    input_series:
      - series: pageline_temporary_files{instance="leaking"}
        values: 2000+0x16
      - series: pageline_temporary_files{instance="busy"}
        values: 2000+0x9 3+0x6
      - series: pageline_temporary_bytes{instance="leaking"}
        values: 5368709120+0x16
      - series: pageline_temporary_bytes{instance="busy"}
        values: 1073741824+0x16
    alert_rule_test:
      - {eval_time: 14m, alertname: PagelineTemporaryFilesMany, exp_alerts: []}
      - {eval_time: 14m, alertname: PagelineTemporaryBytesHigh, exp_alerts: []}
      - eval_time: 16m
        alertname: PagelineTemporaryFilesMany
        exp_alerts:
          - exp_labels: {severity: warning, instance: leaking}
            exp_annotations:
              summary: leaking holds 2000 temporary files.
              runbook_url: docs/runbooks.md#temporary-files
      - eval_time: 16m
        alertname: PagelineTemporaryBytesHigh
        exp_alerts:
          - exp_labels: {severity: warning, instance: leaking}
            exp_annotations:
              summary: leaking holds 5GiB of temporary files.
              runbook_url: docs/runbooks.md#temporary-files
