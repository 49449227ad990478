# One durable Redis: a restart loses nothing, and blocked calls wait it out. For fail-over, use Sentinel.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: handraise-redis
spec:
  serviceName: handraise-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: handraise-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: handraise-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4
          args:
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
            - $(REDISCLI_AUTH)
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: handraise, key: REDIS_PASSWORD}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}  # rewriting the log can double what it uses
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: handraise-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: handraise-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: handraise-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: handraise-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: handraise}
