global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: likewise
    authorization:
      credentials_file: /run/secrets/restricted-key
    static_configs:
      - targets: ["serve:8000"]
