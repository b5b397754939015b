# For prometheus-adapter's Helm chart. Every intake and ledger replica reports the same queues,
# so each queue is counted once.
rules:
  external:
    - seriesQuery: pageline_backlog_pages
      resources:
        overrides: {namespace: {resource: namespace}}
      metricsQuery: sum(max by (lane, stage, partition) (<<.Series>>{<<.LabelMatchers>>}))
