# Copy example.env to .env, fill it in, and run: docker compose up --build --detach
name: gpuplatform

x-platform: &platform
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: .env
  environment:
    DATABASE_URL: postgres://gpuplatform_app:${POSTGRES_APP_PASSWORD:-${POSTGRES_PASSWORD}}@postgres:5432/gpuplatform
    REDIS_URL: redis://redis:6379/0
    POSTGRES_PASSWORD: ""  # The superuser's password is not for the platform.
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-lasting: &lasting
  <<: *platform
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  migrate:
    <<: *platform
    command: gpuplatform prepare
    depends_on:
      role: {condition: service_completed_successfully}
      redis: {condition: service_healthy}

  web:
    <<: *lasting
    command: >-
      gunicorn gpuplatform.wsgi --preload --bind=0.0.0.0:8000 --threads=8 --timeout=120
      --graceful-timeout=8 --no-control-socket --worker-class=gpuplatform.runtime.web_worker.Worker
    # For the proxy with TLS on this machine alone: the platform believes its X-Forwarded headers.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          from http.client import HTTPConnection
          web = HTTPConnection("127.0.0.1:8000")
          web.request("GET", "/readyz")
          raise SystemExit(web.getresponse().status != 200)
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *lasting
    command: >-
      celery --quiet --app=gpuplatform.celery worker --hostname=worker@%h --pool=threads --concurrency=16
      --without-gossip --without-mingle --without-heartbeat
    deploy: {replicas: 2}
    healthcheck:
      test:
        - CMD-SHELL
        - celery --app=gpuplatform.celery inspect ping --timeout=20 --destination=worker@$$HOSTNAME
      interval: 60s
      timeout: 60s
      start_period: 60s

  scheduler:
    <<: *lasting
    command: celery --quiet --app=gpuplatform.celery beat --schedule=schedule
    healthcheck:
      test: [CMD, gpuplatform, doctor, loops]
      interval: 60s
      timeout: 60s
      start_period: 60s

  postgres:
    image: postgres:17
    # One connection for each thread of each web and worker process.
    command: postgres -c max_connections=200 -c jit=off
    environment:
      POSTGRES_USER: gpuplatform
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
      POSTGRES_APP_PASSWORD: ${POSTGRES_APP_PASSWORD:-${POSTGRES_PASSWORD}}
    volumes:
      - database:/var/lib/postgresql/data
      - ../gpuplatform/runtime/app_role.sql:/docker-entrypoint-initdb.d/app_role.sql:ro
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      # By TCP, which is closed while the image creates the database.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=gpuplatform]
      interval: 5s
      start_period: 60s

  # The image runs this script only on a new volume. Here it runs on every other one.
  role:
    image: postgres:17
    command: psql --no-psqlrc --quiet --file=/app_role.sql postgres://gpuplatform@postgres:5432/gpuplatform
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
      POSTGRES_APP_PASSWORD: ${POSTGRES_APP_PASSWORD:-${POSTGRES_PASSWORD}}
    volumes: ["../gpuplatform/runtime/app_role.sql:/app_role.sql:ro"]
    depends_on:
      postgres: {condition: service_healthy}

  redis:
    image: valkey/valkey:8
    # It holds only queued tasks and counters, so it saves nothing.
    command: [valkey-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, valkey-cli, -p, "6379", ping]
      interval: 5s

volumes:
  database:
