# Needs Kubernetes 1.30, for the preStop sleep. Set `image` to where you pushed it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: divisor-game
spec:
  replicas: 2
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
          image: divisor-game:0.1.0
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --table-limit=1e8
            - --max-memory=384Mi
            - --shutdown-grace=10s
            - --metrics-listen=0.0.0.0:9090
            - --log-format=json
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9090 }
          resources:
            # --max-memory, 100 MB for this table, and 20 MB.
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 512Mi }
          # Holds the other two probes off while the table is built.
          startupProbe:
            grpc: { port: 50051 }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc: { port: 50051 }
            periodSeconds: 5
          livenessProbe:
            grpc: { port: 50051 }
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
