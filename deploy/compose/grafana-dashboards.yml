apiVersion: 1
providers:
  - {name: pageline, type: file, options: {path: /etc/grafana/dashboards}}
