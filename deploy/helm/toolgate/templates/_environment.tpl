{{/* A service's settings, besides its peers, secrets and certificates. */}}
{{- define "toolgate.serviceEnv" -}}
{{- $values := .root.Values }}
{{- $env := dict "TOOLGATE_LOG_FORMAT" "json" "TOOLGATE_DRAIN_DELAY" (printf "%ds" (int $values.drainDelaySeconds)) }}
{{- if eq .name "gateway" }}
  {{- $proxies := ternary (ternary 1 0 $values.ingress.enabled) $values.trustedProxies (kindIs "invalid" $values.trustedProxies) }}
  {{- $_ := set $env "TOOLGATE_LISTEN" (printf "%s:7400" $values.bindAddress) }}
  {{- $_ := set $env "TOOLGATE_TRUSTED_PROXIES" (toString $proxies) }}
  {{- $_ := set $env "TOOLGATE_ALLOW_ORIGIN" (join "," $values.allowOrigins) }}
  {{- if and $values.networkPolicy.enabled (not $values.networkPolicy.to.clientMetadata) }}
    {{- $_ := set $env "TOOLGATE_NO_CLIENT_DOCUMENTS" "true" }}
  {{- end }}
{{- else }}
  {{- $_ := set $env "TOOLGATE_GRPC_LISTEN" (printf "%s:7401" $values.bindAddress) }}
  {{- $_ := set $env "TOOLGATE_HEALTH_LISTEN" (printf "%s:7403" $values.bindAddress) }}
{{- end }}
{{- if has .name (list "gateway" "gating" "registry") }}
  {{- $_ := set $env "TOOLGATE_PUBLIC_URL" (include "toolgate.publicUrl" .root) }}
{{- end }}
{{- if eq .name "registry" }}
  {{- $_ := set $env "TOOLGATE_ALLOW_REDIRECT" (join "," $values.allowRedirects) }}
  {{- $_ := set $env "TOOLGATE_OIDC_ISSUER" $values.oidc.issuer }}
  {{- $_ := set $env "TOOLGATE_OIDC_CLIENT_ID" $values.oidc.clientId }}
{{- end }}
{{- if $values.metrics.enabled }}
  {{- $_ := set $env "TOOLGATE_METRICS_LISTEN" (printf "%s:9464" $values.bindAddress) }}
{{- end }}
{{- $_ := set $env "OTEL_EXPORTER_OTLP_ENDPOINT" $values.tracing.endpoint }}
{{- range $name, $value := mergeOverwrite $env $values.env }}
{{- if $value }}
- { name: {{ quote $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- range $name, $source := .settings.secretEnv }}
- { name: {{ quote $name }}, valueFrom: { secretKeyRef: {{ toJson $source }} } }
{{- end }}
{{- end }}
