# Needs Kubernetes 1.30, for the preStop sleep. Set `image` to where you pushed it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: divisor-game
spec:
  replicas: 2
  # An old pod goes only once every client knows its successor: after the connection age, DNS's
  # cache and gRPC's wait between look-ups, each about 30 s.
  minReadySeconds: 100
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: divisor-game }
  template:
    metadata:
      labels: { app: divisor-game }
    spec:
      automountServiceAccountToken: false
      # The preStop sleep (5 s), the grace (10 s) and the last 2 s must fit in this.
      terminationGracePeriodSeconds: 20
      containers:
        - name: divisor-game
          image: divisor-game:0.5.0
          args:
            - serve
            - --table-limit=1e8
            - --max-memory=512Mi
            - --max-connections=1024
            - --max-connection-age=30s
            - --shutdown-grace=10s
            - "--metrics-listen=[::]:9090"
            - --log-format=json
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9090 }
          resources:
            # --max-memory, 96 Mi for this table, 20 Mi for the program, 320 Ki a connection, rounded up.
            requests: { cpu: "1", memory: 960Mi }
            limits: { memory: 960Mi }
          # The metrics port stays in plaintext under TLS. This probe covers the table's build.
          startupProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 5
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            timeoutSeconds: 3
          lifecycle:
            # Goes on serving while the pod's removal reaches every proxy and client.
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: divisor-game
spec:
  # Headless, so that DNS lists every pod and a client can spread its calls over them.
  clusterIP: None
  selector: { app: divisor-game }
  ports:
    - { name: grpc, port: 50051, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: divisor-game
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: divisor-game }
