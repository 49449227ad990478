rule_files: [alerts.yaml]

scrape_configs:
  - job_name: handraise
    scrape_interval: 30s
    authorization:
      credentials_file: /etc/prometheus/handraise-metrics-token
    static_configs:
      - targets: ["127.0.0.1:8420"]
