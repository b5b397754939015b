global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: pageline
    # Compose answers a service's name with the address of each replica.
    dns_sd_configs:
      - type: A
        port: 9100
        refresh_interval: 15s
        names:
          - intake
          - preprocessing
          - ocr
          - validation
          - publisher
          - ledger
          - cleanup
          - monitor
          - notifier
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
