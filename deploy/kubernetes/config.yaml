# A change reaches running pods within about a minute, with no restart.
# The Secret `handraise` holds the variables; docs/guides/deployment.md shows how to make it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: handraise
data:
  handraise.yaml: |
    public_url: https://approvals.example.com
    data_dir: /var/lib/handraise
    redis: redis://:${REDIS_PASSWORD}@handraise-redis:6379
    secret_key: ${SECRET_KEY}
    metrics_token: ${METRICS_TOKEN}
    storage:
      bucket: my-handraise-bucket
      endpoint_url: https://s3.example.com
      access_key: ${S3_ACCESS_KEY}
      secret_key: ${S3_SECRET_KEY}

    agents:
      my-agent: {token: "${AGENT_TOKEN}"}
    people:
      admin-user: {email: admin@example.com}
    roles:
      admin: [admin-user]
    rules:
      - name: everything
        steps: [{to: [admin]}]
