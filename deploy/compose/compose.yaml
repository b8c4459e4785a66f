# Train on the table $DATA (an absolute path), then serve it on loopback: see docs/deployment.md.
name: likewise

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  train:
    <<: *confined
    image: likewise
    build: ../..
    init: true
    network_mode: none
    command:
      - train
      - /data${DATA:?Set DATA to the absolute path of your table}
      - --target=${TARGET:?Set TARGET to the column to predict}
      - --out=/models/${MODEL:-model}
    volumes:
      - models:/models
      - type: bind
        source: ${DATA}
        target: /data${DATA}
        read_only: true
        bind: {create_host_path: false}

  serve:
    <<: *confined
    image: likewise
    pull_policy: never
    command: [serve, "/models/${MODEL:-model}"]
    depends_on:
      # Not required: when a retraining is refused, the version in service still has to start.
      train: {condition: service_completed_successfully, required: false}
    environment:
      LIKEWISE_API_KEY_FILE: /run/secrets/api-key
      LIKEWISE_RESTRICTED_KEY_FILE: /run/secrets/restricted-key
      LIKEWISE_WRITE_KEY: # passed on if set; without it, no request can change a row
      LIKEWISE_LOG_DECISIONS: # 1 stores each decision before it is sent
      LIKEWISE_KEEP_DAYS: # without it, no decision expires
      LIKEWISE_WORKERS: ${WORKERS:-1}
    secrets: [api-key, restricted-key]
    volumes: ["models:/models"] # row changes and decisions are kept in the model's folder
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    stop_grace_period: 60s
    restart: unless-stopped

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    secrets: [restricted-key]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

secrets:
  api-key: {file: secrets/api-key}
  restricted-key: {file: secrets/restricted-key}

volumes:
  models:
  prometheus:
