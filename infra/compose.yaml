# One hub on one host. docs/how-to/operations.md says how to set it up.
name: mdm

x-mdm: &mdm
  image: open-mdm
  pull_policy: never
  user: ${MDM_USER:?the uid:gid that owns the hub folder}
  init: true
  restart: unless-stopped

x-hub: &hub
  - ${MDM_HUB_FOLDER:?the folder that holds mdm.yaml}:/hub

x-database: &database
  MDM_DATABASE_PASSWORD: ${MDM_DATABASE_PASSWORD:?letters and digits}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    command: [postgres, -c, shared_buffers=3GB, -c, max_wal_size=8GB]
    environment:
      <<: *database
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?the password of the administrator}
      PREFECT_DATABASE_PASSWORD: ${PREFECT_DATABASE_PASSWORD:?letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./create-database.sql:/create-database.sql:ro
      - ./compose-databases.sh:/docker-entrypoint-initdb.d/databases.sh:ro
    networks: [data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 30

  prefect:
    <<: *mdm
    # It builds the image for all of them, since builds of one name would collide.
    build:
      context: ..
      dockerfile: infra/Dockerfile
    pull_policy: build
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_PASSWORD:?USER:PASSWORD for the UI}
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${PREFECT_DATABASE_PASSWORD}@postgres/prefect
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: events,flow_runs
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/ui
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    working_dir: /tmp
    ports: ["127.0.0.1:4200:4200"]
    networks: [data, cluster, default]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  worker:
    <<: *mdm
    command: [mdm, up, --no-serve, --pool, mdm]
    environment:
      <<: *database
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: ${PREFECT_PASSWORD}
      PREFECT_UI_URL: http://127.0.0.1:4200
    volumes: *hub
    networks: [data, cluster, default]
    stop_grace_period: 1m
    depends_on:
      prefect: {condition: service_healthy}

  # Whoever reaches Dask can run code on it, so it has a closed network and no published port.
  dask-scheduler:
    <<: *mdm
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    working_dir: /tmp
    networks: [cluster]

  dask-worker:
    <<: *mdm
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    volumes: *hub
    working_dir: /tmp
    networks: [cluster]
    deploy:
      replicas: 2
    depends_on: [dask-scheduler]

  api:
    <<: *mdm
    command: [mdm, serve, --host, 0.0.0.0, --port, "8443", --tls-cert, /hub/tls/cert.pem, --tls-key, /hub/tls/key.pem]
    environment: *database
    volumes: *hub
    ports: ["${MDM_API_ADDRESS:-127.0.0.1}:8443:8443"]
    networks: [data, default]
    depends_on:
      postgres: {condition: service_healthy}

networks:
  default: {}
  data: {internal: true}
  cluster: {internal: true}

volumes:
  postgres:
