# One host. See docs/guides/deployment.md.
name: handraise

services:
  handraise:
    image: handraise:0.3.0
    build: {context: .., dockerfile: deploy/Dockerfile}
    env_file: .env
    environment:
      REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env.sh > deploy/.env}@redis:6379
      # Only this host can reach the port, so its proxy may say who the client is.
      FORWARDED_ALLOW_IPS: "*"
    ports: ["127.0.0.1:8420:8420"]
    volumes:
      # The folder, not the file: an editor replaces the file, and the container would keep the old one.
      - ./config:/etc/handraise:ro
      - files:/var/lib/handraise
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits: {nofile: 65536}
    init: true
    stop_grace_period: 60s
    restart: unless-stopped
    depends_on:
      redis: {condition: service_healthy}

  redis:
    image: redis:7.4
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  files:
  redis:
