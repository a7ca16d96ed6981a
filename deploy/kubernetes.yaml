# Two instances on one PostgreSQL database: both take webhooks, and the one with the lease writes.
# docs/deployment.md makes the two ConfigMaps and the two Secrets. Set `image` and `host` here.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: landbot
spec:
  replicas: 2
  serviceName: landbot
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: landbot }
  template:
    metadata:
      labels: { app.kubernetes.io/name: landbot }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: landbot }
      containers:
        - name: landbot
          image: registry.example.org/landbot:0.1.0
          env:
            - name: LANDBOT_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: landbot-database, key: url }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            # Nearly all of this is for git, during the first clone of a large repository.
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/landbot, readOnly: true }
            - { name: policies, mountPath: /etc/landbot/policies, readOnly: true }
            - { name: mirrors, mountPath: /var/lib/landbot }
            - { name: spool, mountPath: /tmp }
      volumes:
        - name: settings
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: { name: landbot }
              - secret: { name: landbot }
        - name: policies
          configMap: { name: landbot-policies }
        - name: spool
          emptyDir: { sizeLimit: 2Gi }
  volumeClaimTemplates:
    - metadata:
        name: mirrors
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: landbot
spec:
  selector: { app.kubernetes.io/name: landbot }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: landbot
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: landbot }
---
# The status page has no login, so only the webhooks are let in.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: landbot
spec:
  tls:
    - hosts: [landbot.example.org]
      secretName: landbot-tls
  rules:
    - host: landbot.example.org
      http:
        paths:
          - path: /webhooks
            pathType: Prefix
            backend:
              service:
                name: landbot
                port: { name: http }
