apiVersion: apps/v1
kind: Deployment
metadata:
  name: handraise
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: handraise}
  template:
    metadata:
      labels: {app.kubernetes.io/name: handraise}
    spec:
      automountServiceAccountToken: false
      # Otherwise Kubernetes adds HANDRAISE_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: handraise}
      containers:
        - name: handraise
          image: handraise:0.3.0  # build it from deploy/Dockerfile, and push it to your registry
          envFrom:
            - secretRef: {name: handraise}
          env:
            # Who may say who the client is. Narrow it to your ingress's addresses.
            - {name: FORWARDED_ALLOW_IPS, value: 10.0.0.0/8}
          ports:
            - {name: http, containerPort: 8420}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: restarting a bot does not bring Redis back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The Service needs a moment to stop sending calls here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 768Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/handraise, readOnly: true}
            - {name: scratch, mountPath: /var/lib/handraise}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: handraise}}
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: handraise
spec:
  selector: {app.kubernetes.io/name: handraise}
  ports:
    - {name: http, port: 8420, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: handraise
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: handraise}
