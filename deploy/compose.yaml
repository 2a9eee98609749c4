# The service on one host, with two workers. Its settings lie in deploy/.env. See docs/operations.md.
name: ares-service

x-ares: &ares
  image: ares
  pull_policy: never
  env_file: [.env]
  environment:
    POSTGRES_HOST: postgres
    POSTGRES_SSL: "false"
    TEMPORAL_ADDRESS: temporal:7233
    ARES_OBJECTS_URL: s3://ares
    AWS_ENDPOINT: http://seaweedfs:8333
    AWS_ALLOW_HTTP: "true"
    AWS_ACCESS_KEY_ID: ares
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    temporal: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}

services:
  migrate:
    <<: *ares
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [db, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  server:
    <<: *ares
    command: [serve, --listen, "0.0.0.0:8642"]
    ports: ["127.0.0.1:8642:8642"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8642/healthz"]
      interval: 10s

  worker:
    <<: *ares
    command: [worker]
    scale: 2
    # Longer than a worker waits for its open calls.
    stop_grace_period: 30s

  # To extend db/compose.yaml instead would demand a password for Neo4j, which the service does not use.
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: ares
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ares]
      interval: 5s

  # The one-process server. It has no sign-in, so its port is not published.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: [server, start-dev, --ip, 0.0.0.0, --headless, --db-filename, /home/temporal/state.db]
    environment:
      TEMPORAL_VERSION_CHECK_DISABLED: "1"
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      test: [CMD, temporal, workflow, count]
      interval: 10s

  # Only its S3 port asks for a key, so the others stay on loopback. The first write makes the bucket.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ares
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set AWS_SECRET_ACCESS_KEY}
    volumes: ["objects:/data"]
    stop_grace_period: 45s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 10s

volumes:
  postgres:
  temporal:
  objects:
