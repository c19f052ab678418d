# The API, a worker and Postgres, over a bucket of yours. docs/operations.md lists what goes into .env.
# Not yet run: no container engine was at hand where this was written.
x-lakeward: &lakeward
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  env_file: .env
  environment:
    LAKEWARD_DATABASE_URL: postgresql://lakeward:${POSTGRES_PASSWORD:?}@postgres/lakeward
    LAKEWARD_ADMIN_TOKEN: ${LAKEWARD_ADMIN_TOKEN:?}
    LAKEWARD_SECRET_KEY: ${LAKEWARD_SECRET_KEY:?}
    LAKEWARD_WAREHOUSE: ${LAKEWARD_WAREHOUSE:?}
    LAKEWARD_URL: http://api:8181

services:
  api:
    <<: *lakeward
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports: ["127.0.0.1:8181:8181"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8181/health')"]
      interval: 10s
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *lakeward
    command: [worker]
    depends_on:
      api: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lakeward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lakeward]
      interval: 5s
    volumes: ["postgres:/var/lib/postgresql/data"]

volumes:
  postgres:
