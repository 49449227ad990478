# A start for the image, Compose and systemd. docs/reference/configuration.md explains each key.
public_url: ${PUBLIC_URL:-http://127.0.0.1:8420}
data_dir: /var/lib/handraise
redis: ${REDIS_URL}    # delete this line to have `serve` run a Redis of its own
secret_key: ${SECRET_KEY}
metrics_token: ${METRICS_TOKEN}

agents:
  my-agent: {token: "${AGENT_TOKEN}"}
people:
  admin-user: {email: admin@example.com}
roles:
  admin: [admin-user]
rules:
  - name: everything
    steps: [{to: [admin]}]
