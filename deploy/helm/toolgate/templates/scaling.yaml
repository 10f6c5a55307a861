{{- range $name, $_ := include "toolgate.services" . | fromYaml }}
{{- $it := dict "root" $ "name" $name }}
{{- $settings := include "toolgate.settings" $it | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "toolgate.selector" $it | nindent 6 }}
{{- if gt (int $settings.maxReplicas) (int $settings.replicas) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "toolgate.name" $it }} }
  minReplicas: {{ $settings.replicas }}
  maxReplicas: {{ $settings.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $settings.targetCpu }} }
{{- end }}
{{- end }}
