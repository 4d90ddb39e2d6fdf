domain: example.com
replicas: 3
log_level: warn
