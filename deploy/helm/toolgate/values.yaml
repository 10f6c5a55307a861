# docs/deploy.md walks through an installation.

image:
  # No image is published. Build deploy/Dockerfile, push it, and name it here.
  repository: toolgate.invalid/toolgate
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where clients reach the gateway. If empty: https:// and the Ingress's host, or else the address of a port-forward.
publicUrl: ""
# Web origins that may call the gateway, such as that of an app with the chat panel.
allowOrigins: []
# Apps' own OAuth redirect URIs.
allowRedirects: []
# How many proxies add to X-Forwarded-For. Unless set: 1 with the Ingress, and 0 without.
trustedProxies: null
# "[::]" in an IPv6 cluster.
bindAddress: 0.0.0.0

secrets:
  # A Secret of yours, with the keys master-key, audit-key, operator-token, service-token, database-url and redis-url.
  # A pod mounts only the keys that its service reads.
  name: toolgate
  # While the master key is rotated: also mount next-master-key.
  nextMasterKey: false
  # While the service token is replaced: also mount second-service-token, which a service accepts and never sends.
  secondServiceToken: false

# Mutual TLS between pods.
tls:
  # Turn it off only where a mesh encrypts that traffic.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, for every pod. If empty, cert-manager gives each service its own.
  existingSecret: ""
  # The one name to expect in that certificate, if it does not name each Service.
  serverName: ""
  # cert-manager's issuer, as { name, kind }. If empty, the release gets a CA of its own.
  issuerRef: {}

oidc:
  issuer: ""
  clientId: ""
  # Mount the Secret's key oidc-client-secret. False for a public client.
  hasClientSecret: true

# Manifests to apply after each install and upgrade, by any name: --set-file manifests.acme=acme.yaml
manifests: {}

# How long a stopping pod stays up, unready, so that its callers move on first. Keep it above the time for
# which your cluster caches DNS, 30 seconds by default, or callers may know only pods that have gone.
drainDelaySeconds: 35

# Plain variables for every service, such as TOOLGATE_LOG or OTEL_TRACES_SAMPLER.
env: {}

# Each of these can be set again under services.NAME.
defaults:
  replicas: 2
  # While this is above replicas, an autoscaler moves between the two.
  maxReplicas: 4
  # The CPU use at which it adds a replica, as a percentage of the request.
  targetCpu: 80
  resources:
    requests: { cpu: 100m, memory: 64Mi }
    limits: { memory: 512Mi }
  # The time to finish work, after the drain delay.
  stopSeconds: 45
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# All but the gateway also take volumes and volumeMounts, as for a private CA.
# Those with a database take databaseUrlKey, to read another key of the Secret than database-url.
services:
  gateway:
    # It waits for gating's answers.
    stopSeconds: 350
    resources: { limits: { memory: 1Gi } }
  assistant:
    # The model's key and secret headers, for { env: NAME } in a manifest. MODEL_KEY: { name: model, key: api-key }
    secretEnv: {}
  gating:
    # It waits for calls that have been sent, and an app may be given five minutes.
    stopSeconds: 350
    # Large catalogs come on top of what calls hold, and a kill would leave its changes in flight unknown.
    resources: { limits: { memory: 1Gi } }
    # The secrets of identities and of `notify`, and the URLs of the database tool, for { env: NAME } in a manifest.
    secretEnv: {}
  registry: {}
  ratelimit: {}
  audit: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate. If empty, the controller's default one.
  tlsSecret: ""
  annotations: {}

tracing:
  # An OTLP collector's http:// or https:// URL. It takes gRPC, unless env sets OTEL_EXPORTER_OTLP_PROTOCOL.
  endpoint: ""

metrics:
  enabled: true
  # These two need the Prometheus operator.
  podMonitor: false
  prometheusRule: false
  # The labels by which your Prometheus selects them.
  labels: {}

# Calls between the services are allowed by the chart. Nothing else is, unless it is listed here.
networkPolicy:
  enabled: true
  # Who may connect, as lists of NetworkPolicy peers.
  from:
    # The ingress controller, and apps that fetch the assertion keys.
    gateway: []
    # Internal gRPC callers.
    gating: []
    assistant: []
    registry: []
    audit: []
    # Prometheus, to every service's metrics port.
    metrics: []
  # Where services may connect, as lists of NetworkPolicy egress rules.
  to:
    # Every pod.
    dns:
      - to:
          - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
        ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    # Registry, audit and assistant. Add `to` to narrow it to your server.
    postgres:
      - ports: [{ port: 5432 }]
    # Gating and ratelimit.
    redis:
      - ports: [{ port: 6379 }]
    # Gating: the manifests' upstreams, token endpoints, databases and receivers of notifications.
    apps: []
    # Assistant.
    model: []
    # Registry: the OpenID Connect provider.
    oidc: []
    # Registry: the internet or your HTTPS_PROXY, for OAuth clients' metadata documents. If empty, clients register.
    clientMetadata: []
    # Every service.
    collector: []
