{{- $it := dict "root" . "name" "metrics" "labels" .Values.metrics.labels }}
{{- if .Values.metrics.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: toolgate
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints: [{ port: metrics }]
{{- end }}
{{- if .Values.metrics.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
