# Every option of the chart that adds something. Each outside address has a port of its own, to tell the rules apart.
allowOrigins: [https://cms.example.com]
allowRedirects: ["myapp://oauth/callback"]
image: { pullSecrets: [pull] }
secrets: { nextMasterKey: true, secondServiceToken: true }
oidc: { issuer: https://id.example.com, clientId: toolgate }
manifests: { one: "workspace: one\n", two: "workspace: two\n" }
env: { TOOLGATE_LOG: debug }
defaults:
  nodeSelector: { kubernetes.io/os: linux }
services:
  assistant:
    secretEnv: { MODEL_KEY: { name: model, key: model-key } }
  gating:
    secretEnv: { SHOP_DATABASE_URL: { name: shop, key: shop-url } }
    volumes: [{ name: ca, configMap: { name: private-ca } }]
    volumeMounts: [{ name: ca, mountPath: /etc/private-ca }]
  audit: { databaseUrlKey: audit-database-url, replicas: 3, maxReplicas: 3 }
ingress: { enabled: true, className: edge, host: toolgate.example.com, tlsSecret: public }
tracing: { endpoint: "http://collector.example.com:4317" }
metrics: { podMonitor: true, prometheusRule: true, labels: { release: prometheus } }
networkPolicy:
  from:
    gateway: [{ namespaceSelector: { matchLabels: { role: edge } } }]
    gating: [{ namespaceSelector: { matchLabels: { role: callers } } }]
    metrics: [{ namespaceSelector: { matchLabels: { role: monitoring } } }]
  to:
    apps: [{ ports: [{ port: 8001 }] }]
    model: [{ ports: [{ port: 8002 }] }]
    oidc: [{ ports: [{ port: 8003 }] }]
    clientMetadata: [{ ports: [{ port: 8004 }] }]
    collector: [{ ports: [{ port: 4317 }] }]
