# Two gateways on one PostgreSQL. docs/deployment.md says what to change, and what must be in front.
apiVersion: v1
kind: ConfigMap
metadata:
  name: loggia
data:
  # Running gateways follow changes to this file.
  loggia.toml: |
    public_url = "https://work.example.com"
    listen = "0.0.0.0:8080"
    store = { env = "STORE_URL" }
    # The addresses of the ingress's pods.
    trusted_proxies = ["10.0.0.0/16"]

    [admin]
    listen = "0.0.0.0:9090"
    allow_remote = true

    [log]
    format = "json"

    [mcp]

    [signin.oidc]
    issuer = "https://login.example.com"
    client_id = "loggia"
    client_secret = { env = "OIDC_CLIENT_SECRET" }
    roles = { employee = ["Staff"], platform = ["Platform"] }

    [audit]
    roles = ["platform"]
    arguments = "changing"

    [operators]
    roles = ["platform"]

    [apps.wiki]
    upstream = "http://wiki:3000"
    roles = ["employee"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loggia
spec:
  replicas: 2
  selector:
    matchLabels: { app: loggia }
  template:
    metadata:
      labels: { app: loggia }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Five seconds for the ingress to notice, up to 25 to drain, and then the audit log.
      terminationGracePeriodSeconds: 45
      containers:
        - name: loggia
          image: loggia:0.1.0
          envFrom:
            - secretRef: { name: loggia }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            failureThreshold: 2
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # The whole folder: a subPath would never be updated.
            - { name: config, mountPath: /etc/loggia, readOnly: true }
      volumes:
        - name: config
          configMap: { name: loggia }
---
apiVersion: v1
kind: Service
metadata:
  name: loggia
spec:
  selector: { app: loggia }
  ports:
    - { name: http, port: 80, targetPort: http }
