# Scrapes one box or hub. Copy viewer.token and certificate.pem from its data folder to this one.
scrape_configs:
  - job_name: workface
    scrape_interval: 15s
    scheme: https
    authorization:
      credentials_file: viewer.token
    tls_config:
      ca_file: certificate.pem
    static_configs:
      - targets: ["box.example:8000"]
