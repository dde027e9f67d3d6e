# Workers for an existing Kafka and Redis. Set the image and the addresses. Passwords are files of the optional secret
# `livepivot`, with keys such as livepivot_kafka_password.
apiVersion: v1
kind: ConfigMap
metadata: { name: livepivot }
data:
  LIVEPIVOT_KAFKA: kafka:9092
  LIVEPIVOT_REDIS: redis:6379
  LIVEPIVOT_PARTITIONS: "48"
  LIVEPIVOT_SECRETS: /secrets
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: livepivot-transcribe }
spec:
  selector:
    matchLabels: { app: livepivot, role: transcribe }
  template:
    metadata:
      labels: { app: livepivot, role: transcribe }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext: { runAsNonRoot: true }
      volumes:
        - { name: secrets, secret: { secretName: livepivot, optional: true } }
      containers:
        - name: worker
          image: livepivot:0.1.0
          args: [worker, --role, transcribe, --json, --threads, "1", --metrics-host, 0.0.0.0, --metrics-port, "9100"]
          envFrom:
            - configMapRef: { name: livepivot }
          volumeMounts:
            - { name: secrets, mountPath: /secrets, readOnly: true }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 3Gi }
          startupProbe: { httpGet: { path: /healthz, port: 9100 }, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: 9100 }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: 9100 }, timeoutSeconds: 5 }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: livepivot-transcribe }
spec:
  scaleTargetRef: { name: livepivot-transcribe }
  minReplicaCount: 1
  maxReplicaCount: 48
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka:9092
        consumerGroup: livepivot.transcribe
        topic: livepivot.audio
        offsetResetPolicy: earliest
        # A healthy broadcast holds back up to 45 one-second chunks, so this is about 16 broadcasts for each worker.
        lagThreshold: "700"
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: livepivot-detect }
spec:
  selector:
    matchLabels: { app: livepivot, role: detect }
  template:
    metadata:
      labels: { app: livepivot, role: detect }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext: { runAsNonRoot: true }
      volumes:
        - { name: secrets, secret: { secretName: livepivot, optional: true } }
      containers:
        - name: worker
          image: livepivot:0.1.0
          args: [worker, --role, detect, --json, --threads, "1", --metrics-host, 0.0.0.0, --metrics-port, "9100"]
          envFrom:
            - configMapRef: { name: livepivot }
          volumeMounts:
            - { name: secrets, mountPath: /secrets, readOnly: true }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 3Gi }
          startupProbe: { httpGet: { path: /healthz, port: 9100 }, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /healthz, port: 9100 }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: 9100 }, timeoutSeconds: 5 }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: livepivot-detect }
spec:
  scaleTargetRef: { name: livepivot-detect }
  minReplicaCount: 1
  maxReplicaCount: 48
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka:9092
        consumerGroup: livepivot.detect
        topic: livepivot.utterances
        offsetResetPolicy: earliest
        lagThreshold: "200"
