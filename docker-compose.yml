# Every service in a container of its own, in front of the demo CMS. Start it with `docker compose up`.
# docs/deploy.md says how to use it.
name: toolgate

x-toolgate: &toolgate
  image: toolgate:local
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-timing: &timing { interval: 3s, timeout: 3s, retries: 5, start_period: 1m }

x-service: &service
  <<: *toolgate
  restart: unless-stopped
  stop_grace_period: 30s
  networks: [default, stores]
  healthcheck:
    <<: *timing
    test: [CMD, toolgate, health, --grpc, "127.0.0.1:7401"]

x-common: &common
  # gRPC is plain text, and stays on this project's own network.
  TOOLGATE_PRIVATE_NETWORK: "true"
  OTEL_EXPORTER_OTLP_ENDPOINT: ${TRACING:+http://jaeger:4317}

x-grpc: &grpc
  <<: *common
  TOOLGATE_GRPC_LISTEN: 0.0.0.0:7401
  TOOLGATE_SERVICE_TOKEN_FILE: /state/secrets/service-token/value

x-public-url: &public-url http://127.0.0.1:7400
x-healthy: &healthy { condition: service_healthy }
x-done: &done { condition: service_completed_successfully }

services:
  # Makes the secrets that are missing. Each has a volume, mounted only where it is read.
  secrets:
    <<: *toolgate
    build: { context: ., dockerfile: deploy/Dockerfile }
    command:
      - secrets
      - init
      - /state/secrets
      - --database-url=postgres://toolgate@postgres:5432/toolgate
      - --redis-url=redis://redis:6379
    network_mode: none
    volumes:
      - master-key:/state/secrets/master-key
      - audit-key:/state/secrets/audit-key
      - operator-token:/state/secrets/operator-token
      - service-token:/state/secrets/service-token
      - database-secret:/state/secrets/database
      - redis-secret:/state/secrets/redis

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_DB: toolgate
      POSTGRES_PASSWORD_FILE: /state/secrets/database/value
    networks: [stores]
    volumes:
      - records:/var/lib/postgresql/data
      - database-secret:/state/secrets/database:ro
    healthcheck:
      <<: *timing
      # By TCP, because the server that makes the database at first listens on a socket file alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolgate]
    depends_on: { secrets: *done }

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command: [redis-server, /state/secrets/redis/redis.conf]
    networks: [stores]
    volumes:
      - held-calls:/data
      - redis-secret:/state/secrets/redis:ro
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /state/secrets/redis/value) redis-cli ping | grep -q PONG"]
    depends_on: { secrets: *done }

  audit:
    <<: *service
    command: [serve, audit]
    environment:
      <<: *grpc
      TOOLGATE_AUDIT_KEY_FILE: /state/secrets/audit-key/value
      TOOLGATE_OPERATOR_TOKEN_FILE: /state/secrets/operator-token/value
      TOOLGATE_DATABASE_URL_FILE: /state/secrets/database/url
    volumes:
      - audit-key:/state/secrets/audit-key:ro
      - operator-token:/state/secrets/operator-token:ro
      - service-token:/state/secrets/service-token:ro
      - database-secret:/state/secrets/database:ro
    depends_on: { postgres: *healthy }

  ratelimit:
    <<: *service
    command: [serve, ratelimit]
    environment:
      <<: *grpc
      TOOLGATE_REDIS_URL_FILE: /state/secrets/redis/url
    volumes:
      - service-token:/state/secrets/service-token:ro
      - redis-secret:/state/secrets/redis:ro
    depends_on: { redis: *healthy }

  registry:
    <<: *service
    command: [serve, registry]
    environment:
      <<: *grpc
      TOOLGATE_PUBLIC_URL: *public-url
      TOOLGATE_AUDIT_URL: http://audit:7401
      TOOLGATE_RATELIMIT_URL: http://ratelimit:7401
      TOOLGATE_MASTER_KEY_FILE: /state/secrets/master-key/value
      TOOLGATE_OPERATOR_TOKEN_FILE: /state/secrets/operator-token/value
      TOOLGATE_DATABASE_URL_FILE: /state/secrets/database/url
    volumes:
      - master-key:/state/secrets/master-key:ro
      - operator-token:/state/secrets/operator-token:ro
      - service-token:/state/secrets/service-token:ro
      - database-secret:/state/secrets/database:ro
    depends_on: { postgres: *healthy, audit: *healthy, ratelimit: *healthy }

  gating:
    <<: *service
    command: [serve, gating]
    # It waits for calls that have been sent, and an app may be given five minutes.
    stop_grace_period: 6m
    environment:
      <<: *grpc
      TOOLGATE_PUBLIC_URL: *public-url
      TOOLGATE_REGISTRY_URL: http://registry:7401
      TOOLGATE_AUDIT_URL: http://audit:7401
      TOOLGATE_RATELIMIT_URL: http://ratelimit:7401
      TOOLGATE_MASTER_KEY_FILE: /state/secrets/master-key/value
      TOOLGATE_OPERATOR_TOKEN_FILE: /state/secrets/operator-token/value
      TOOLGATE_REDIS_URL_FILE: /state/secrets/redis/url
    volumes:
      - master-key:/state/secrets/master-key:ro
      - operator-token:/state/secrets/operator-token:ro
      - service-token:/state/secrets/service-token:ro
      - redis-secret:/state/secrets/redis:ro
    depends_on: { redis: *healthy, registry: *healthy, audit: *healthy, ratelimit: *healthy }

  assistant:
    <<: *service
    command: [serve, assistant]
    environment:
      <<: *grpc
      TOOLGATE_GATING_URL: http://gating:7401
      TOOLGATE_RATELIMIT_URL: http://ratelimit:7401
      TOOLGATE_DATABASE_URL_FILE: /state/secrets/database/url
    volumes:
      - service-token:/state/secrets/service-token:ro
      - database-secret:/state/secrets/database:ro
    depends_on: { postgres: *healthy, gating: *healthy, ratelimit: *healthy }

  gateway:
    <<: *service
    command: [serve, gateway]
    stop_grace_period: 6m
    environment:
      <<: *common
      TOOLGATE_LISTEN: 0.0.0.0:7400
      TOOLGATE_PUBLIC_URL: *public-url
      TOOLGATE_ALLOW_ORIGIN: &site-url http://127.0.0.1:7402
      TOOLGATE_GATING_URL: http://gating:7401
      TOOLGATE_REGISTRY_URL: http://registry:7401
      TOOLGATE_ASSISTANT_URL: http://assistant:7401
    networks: [default]
    ports: ["127.0.0.1:7400:7400"]
    healthcheck:
      <<: *timing
      test: [CMD, toolgate, health, --http, "http://127.0.0.1:7400/readyz"]
    depends_on: { gating: *healthy, registry: *healthy, assistant: *healthy }

  # Makes the demo's workspace and the key that the CMS reads as it starts.
  app-key:
    <<: *toolgate
    command: [demo-set-up, --app-key-only, "--cms-url=http://demo-cms:7402", --site-url, *site-url]
    environment: &set-up-environment
      TOOLGATE_PRIVATE_NETWORK: "true"
      TOOLGATE_DATA: /state/demo
      TOOLGATE_PUBLIC_URL: *public-url
      TOOLGATE_REGISTRY_URL: http://registry:7401
      TOOLGATE_GATING_URL: http://gating:7401
      TOOLGATE_OPERATOR_TOKEN_FILE: /state/secrets/operator-token/value
    volumes: &set-up-volumes
      - demo:/state/demo
      - operator-token:/state/secrets/operator-token:ro
    depends_on: { gateway: *healthy }

  demo-cms:
    <<: *service
    command: [demo-cms, "--jwks-url=http://gateway:7400/.well-known/jwks.json", --gateway-url, *public-url]
    environment:
      TOOLGATE_PRIVATE_NETWORK: "true"
      TOOLGATE_LISTEN: 0.0.0.0:7402
      TOOLGATE_PUBLIC_URL: *site-url
      TOOLGATE_REGISTRY_URL: http://registry:7401
      TOOLGATE_APP_KEY_FILE: /state/demo/app-key
    networks: [default]
    ports: ["127.0.0.1:7402:7402"]
    volumes: ["demo:/state/demo:ro"]
    healthcheck:
      <<: *timing
      test: [CMD, toolgate, health, --http, "http://127.0.0.1:7402/style.css"]
    depends_on: { app-key: *done }

  # Makes the demo's users and tokens, parks a first call, and prints how to connect.
  set-up:
    <<: *toolgate
    command: [demo-set-up, "--cms-url=http://demo-cms:7402", --site-url, *site-url]
    environment: *set-up-environment
    volumes: *set-up-volumes
    depends_on: { demo-cms: *healthy }

  # An operator's commands: docker compose run --rm cli audit list
  cli:
    <<: *toolgate
    profiles: [cli]
    environment:
      TOOLGATE_PRIVATE_NETWORK: "true"
      TOOLGATE_REGISTRY_URL: http://registry:7401
      TOOLGATE_GATING_URL: http://gating:7401
      TOOLGATE_AUDIT_URL: http://audit:7401
      TOOLGATE_OPERATOR_TOKEN_FILE: /state/secrets/operator-token/value
      TOOLGATE_TOKEN: ${TOOLGATE_TOKEN:-}
    volumes: ["operator-token:/state/secrets/operator-token:ro"]

  # TRACING=1 docker compose --profile tracing up
  jaeger:
    image: jaegertracing/jaeger:2.5.0
    profiles: [tracing]
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]

networks:
  stores: { internal: true }

volumes:
  records:
  held-calls:
  demo:
  master-key:
  audit-key:
  operator-token:
  service-token:
  database-secret:
  redis-secret:
