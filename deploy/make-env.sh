#!/bin/sh
# Prints fresh secrets for config/handraise.yaml: (umask 077; deploy/make-env.sh > deploy/.env)
set -eu
for name in REDIS_PASSWORD SECRET_KEY METRICS_TOKEN AGENT_TOKEN; do
    value="$(openssl rand -hex 32)"
    echo "$name=$value"
done
