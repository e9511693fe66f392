# The whole stack. After "make images", in this directory:
#   docker compose up -d
#   docker compose exec sluiced sluice release web sluice-sample:v2
# Add --profile monitoring for Prometheus, Alertmanager and Grafana. For Temporal and the ledger on
# PostgreSQL, see cluster.env.
services:
  gateway:
    image: sluice-gateway
    restart: unless-stopped
    command: ["--admin-listen=:8081"]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/var/lib/sluice"]

  sluiced:
    image: sluiced
    restart: unless-stopped
    depends_on: [gateway]
    ports: ["127.0.0.1:8090:8090"]
    networks: [default, cluster]
    environment:
      SLUICE_CONFIG: ${PWD}/sluice.yaml
      TEMPORAL_ADDRESS: ${SLUICE_TEMPORAL:-}
      SLUICE_LEDGER_POSTGRES_ENV: ${SLUICE_LEDGER_VARIABLE:-}
      LEDGER_URL: postgres://postgres@postgres/sluice
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    tmpfs: [/tmp]
    volumes:
      - data:/var/lib/sluice
      - alerts:/run/alerts
      - /var/run/docker.sock:/var/run/docker.sock
      # At its own path, because that is how Compose's labels name the project's files.
      - ${PWD}:${PWD}

  web:
    image: sluice-sample:v1
    restart: unless-stopped
    deploy: {replicas: 2}

  # Stands in for users, so that a release has traffic to judge.
  visitors:
    image: sluice-sample:v1
    depends_on: [gateway]
    command: ["load", "http://gateway:8080", "50", "1h"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../deploy/prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  alertmanager:
    profiles: [monitoring]
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    user: root # the owner of its token
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alerts:/run/alerts:ro

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro
      - ../deploy/grafana:/var/lib/grafana/dashboards:ro

  postgres:
    profiles: [cluster]
    image: postgres:17
    networks: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_DB: sluice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]

  # It checks no token, so only sluiced shares its network.
  temporal:
    profiles: [cluster]
    image: temporalio/auto-setup:1.28.1
    restart: unless-stopped
    depends_on: [postgres]
    networks: [cluster]
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: postgres
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-}

networks:
  cluster: {internal: true}

volumes:
  data:
  alerts:
  postgres:
