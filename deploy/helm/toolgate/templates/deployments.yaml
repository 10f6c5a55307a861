{{- range $name, $needs := include "toolgate.services" . | fromYaml }}
{{- $it := dict "root" $ "name" $name "needs" $needs }}
{{- $settings := include "toolgate.settings" $it | fromYaml }}
{{- $_ := set $it "settings" $settings }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  {{- if le (int $settings.maxReplicas) (int $settings.replicas) }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "toolgate.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolgate.selector" $it | nindent 8 }}
      annotations: {{ toJson $settings.podAnnotations }}
    spec:
      {{- include "toolgate.pod" $it | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drainDelaySeconds $settings.stopSeconds }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "toolgate.selector" $it | nindent 14 }}
      containers:
        - name: {{ $name }}
          {{- include "toolgate.container" $it | nindent 10 }}
          args: [serve, {{ $name }}]
          env:
            {{- include "toolgate.env" $it | trim | nindent 12 }}
            {{- include "toolgate.serviceEnv" $it | trim | nindent 12 }}
          ports:
            {{- if eq $name "gateway" }}
            - { name: http, containerPort: 7400 }
            {{- else }}
            - { name: grpc, containerPort: 7401 }
            - { name: health, containerPort: 7403 }
            {{- end }}
            {{- if $.Values.metrics.enabled }}
            - { name: metrics, containerPort: 9464 }
            {{- end }}
          {{- /* The gateway's probe leaves out its peers: their outage must not take it out of its Service. */}}
          {{- $live := ternary "httpGet: { port: 7400, path: /healthz }" "grpc: { port: 7403, service: live }" (eq $name "gateway") }}
          {{- $ready := ternary `httpGet: { port: 7400, path: "/readyz?only=self" }` "grpc: { port: 7403 }" (eq $name "gateway") }}
          startupProbe: { {{ $live }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150 }
          livenessProbe: { {{ $live }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3 }
          readinessProbe: { {{ $ready }}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 2 }
          volumeMounts:
            {{- include "toolgate.mounts" $it | trim | nindent 12 }}
      volumes:
        {{- include "toolgate.volumes" $it | trim | nindent 8 }}
{{- end }}
