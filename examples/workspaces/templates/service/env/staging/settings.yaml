domain: staging.example.com
replicas: 1
log_level: debug
