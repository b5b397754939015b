# Pageline on one host. Run deploy/compose/make_secrets.sh first. See docs/deployment.md.
name: pageline

x-confined: &confined
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging: {driver: local}

x-pageline: &pageline
  <<: *confined
  image: pageline:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  secrets: [master_key, s3_access_key, s3_secret_key]
  environment:
    PAGELINE_KAFKA: kafka:19092
    PAGELINE_TOPIC_PREFIX: "${PAGELINE_TOPIC_PREFIX:-pageline.}"
    PAGELINE_PARTITIONS: "${PAGELINE_PARTITIONS:-6}"
    PAGELINE_WORKERS: "${PAGELINE_WORKERS:-1}"
    PAGELINE_STORE: s3://pageline
    PAGELINE_S3_ENDPOINT: http://s3:9000
    PAGELINE_S3_ACCESS_KEY_FILE: /run/secrets/s3_access_key
    PAGELINE_S3_SECRET_KEY_FILE: /run/secrets/s3_secret_key
    PAGELINE_MASTER_KEY_FILE: /run/secrets/master_key
    PAGELINE_STATE_DIR: /var/lib/pageline
    PAGELINE_HOST: 0.0.0.0
    PAGELINE_PORT: "8080"
    PAGELINE_METRICS_PORT: "9100"
    PAGELINE_OTLP_ENDPOINT: "${PAGELINE_OTLP_ENDPOINT:-}"

# A service's replicas share its volume. Each locks a working folder in it, and sweeps those that
# a killed replica left.
x-service: &service
  <<: *pageline
  stop_grace_period: 45s
  depends_on:
    provision: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 15s
    timeout: 10s
    start_period: 2m

services:
  provision:
    <<: *pageline
    build: .
    pull_policy: build
    restart: "no"
    command: [provision, --wait, "180"]
    depends_on: [kafka, s3]

  intake:
    <<: *service
    command: [serve, intake]
    volumes: ["intake:/var/lib/pageline"]

  preprocessing:
    <<: *service
    command: [serve, preprocessing]
    volumes: ["preprocessing:/var/lib/pageline"]

  ocr:
    <<: *service
    command: [serve, ocr]
    volumes: ["ocr:/var/lib/pageline"]

  validation:
    <<: *service
    command: [serve, validation]
    volumes: ["validation:/var/lib/pageline"]

  publisher:
    <<: *service
    command: [serve, publisher]
    volumes: ["publisher:/var/lib/pageline"]

  ledger:
    <<: *service
    command: [serve, ledger]
    volumes: ["ledger:/var/lib/pageline"]

  cleanup:
    <<: *service
    command: [serve, cleanup]
    volumes: ["cleanup:/var/lib/pageline"]

  monitor:
    <<: *service
    command: [serve, monitor]
    volumes: ["monitor:/var/lib/pageline"]

  notifier:
    <<: *service
    command: [serve, notifier]
    volumes: ["notifier:/var/lib/pageline"]

  # One address for any number of intake replicas.
  gateway:
    <<: *confined
    image: haproxy:3.2-alpine
    read_only: true
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/compose/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on:
      intake: {condition: service_healthy}

  kafka:
    <<: *confined
    image: apache/kafka:4.2.2
    stop_grace_period: 60s
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "0"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 0@127.0.0.1:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      # No other machine holds a copy, so a record is on disk before it is acknowledged.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      # A stack that stood still for months goes on where it was.
      KAFKA_OFFSETS_RETENTION_MINUTES: "2147483647"
      KAFKA_TRANSACTIONAL_ID_EXPIRATION_MS: "2147483647"

  s3:
    <<: *confined
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    # MinIO takes a folder that it finds at the top for a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/pageline && exec minio server /data"]
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/data"]
    secrets: [s3_access_key, s3_secret_key]
    environment:
      MINIO_ROOT_USER_FILE: /run/secrets/s3_access_key
      MINIO_ROOT_PASSWORD_FILE: /run/secrets/s3_secret_key
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      MINIO_CALLHOME_ENABLE: "off"

  prometheus:
    <<: *confined
    profiles: [observe]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    profiles: [observe]
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    secrets: [grafana_password]
    volumes:
      - ./deploy/compose/grafana-source.yml:/etc/grafana/provisioning/datasources/pageline.yml:ro
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/pageline.yml:ro
      - ./deploy/grafana:/etc/grafana/dashboards:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"

  jaeger:
    <<: *confined
    profiles: [observe]
    image: jaegertracing/jaeger:2.9.0
    ports: ["127.0.0.1:16686:16686"]

secrets:
  master_key: {file: deploy/compose/secrets/master_key}
  s3_access_key: {file: deploy/compose/secrets/s3_access_key}
  s3_secret_key: {file: deploy/compose/secrets/s3_secret_key}
  grafana_password: {file: deploy/compose/secrets/grafana_password}

volumes:
  kafka:
  s3:
  prometheus:
  intake:
  preprocessing:
  ocr:
  validation:
  publisher:
  ledger:
  cleanup:
  monitor:
  notifier:
