# Scrapes one coordinator: prometheus --config.file=deploy/prometheus/prometheus.yml
rule_files:
  - alerts.yml

scrape_configs:
  # The alert NqueensDown looks for this job name.
  - job_name: nqueens
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:7092"]
    # For a coordinator with --tls-cert. The target must be a name in its certificate.
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/nqueens-tls.pem
    # For a coordinator with --private: a copy of read-token from its state directory.
    # authorization:
    #   credentials_file: /etc/prometheus/nqueens-read-token
