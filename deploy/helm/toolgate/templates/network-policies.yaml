{{- if .Values.networkPolicy.enabled }}
{{- $from := .Values.networkPolicy.from }}
{{- $to := .Values.networkPolicy.to }}
{{- $components := include "toolgate.components" . | fromYaml }}
{{- range $name, $needs := $components }}
{{- $it := dict "root" $ "name" $name }}
{{- $isService := ne $name "apply" }}
{{- $port := ternary 7400 7401 (eq $name "gateway") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "toolgate.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with no peers would allow everyone, so an empty list makes no rule. */}}
  ingress:
    {{- range $caller, $its := $components }}
    {{- if has $name $its.calls }}
    - ports: [{ port: 7401 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "toolgate.selector" (dict "root" $ "name" $caller) | nindent 14 }}
    {{- end }}
    {{- end }}
    {{- with get $from $name }}
    - ports: [{ port: {{ $port }} }]
      from: {{ toJson . }}
    {{- end }}
    {{- if and $isService $.Values.metrics.enabled $from.metrics }}
    - ports: [{ port: 9464 }]
      from: {{ toJson $from.metrics }}
    {{- end }}
  egress:
    {{- range $needs.calls }}
    - ports: [{ port: 7401 }]
      to:
        - podSelector:
            matchLabels:
              {{- include "toolgate.selector" (dict "root" $ "name" .) | nindent 14 }}
    {{- end }}
    {{- range concat (list "dns") $needs.reaches (ternary (list "collector") list $isService) }}
    {{- range get $to . | default list }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
