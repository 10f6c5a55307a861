{{- /* Values that contradict each other stop the rendering. It makes no object. */}}
{{- with .Values }}
{{- if hasKey (.env | default dict) "TOOLGATE_DRAIN_DELAY" }}
  {{- fail "set drainDelaySeconds, not env.TOOLGATE_DRAIN_DELAY: the pods' grace period follows it" }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.host) }}
  {{- fail "ingress.enabled needs ingress.host" }}
{{- end }}
{{- if ne (empty .oidc.issuer) (empty .oidc.clientId) }}
  {{- fail "set both oidc.issuer and oidc.clientId, or neither" }}
{{- end }}
{{- if and .tls.existingSecret .tls.issuerRef }}
  {{- fail "set tls.existingSecret or tls.issuerRef, not both" }}
{{- end }}
{{- if and .tls.serverName (not .tls.existingSecret) }}
  {{- fail "tls.serverName needs tls.existingSecret: cert-manager's certificates name each Service" }}
{{- end }}
{{- if and (or .metrics.podMonitor .metrics.prometheusRule) (not .metrics.enabled) }}
  {{- fail "metrics.podMonitor and metrics.prometheusRule need metrics.enabled" }}
{{- end }}
{{- if .networkPolicy.enabled }}
  {{- if and .ingress.enabled (not .networkPolicy.from.gateway) }}
    {{- fail "the Ingress could not reach the gateway; name its controller in networkPolicy.from.gateway" }}
  {{- end }}
  {{- if and .metrics.podMonitor (not .networkPolicy.from.metrics) }}
    {{- fail "Prometheus could not reach the pods; name it in networkPolicy.from.metrics" }}
  {{- end }}
  {{- if and .manifests (not .networkPolicy.to.apps) }}
    {{- fail "gating could not reach the manifests' apps; allow them in networkPolicy.to.apps" }}
  {{- end }}
  {{- if and .oidc.issuer (not .networkPolicy.to.oidc) }}
    {{- fail "the registry could not reach oidc.issuer; allow it in networkPolicy.to.oidc" }}
  {{- end }}
  {{- if and .tracing.endpoint (not .networkPolicy.to.collector) }}
    {{- fail "no service could reach tracing.endpoint; allow it in networkPolicy.to.collector" }}
  {{- end }}
{{- end }}
{{- end }}
