{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $issuer := .Values.tls.issuerRef }}
{{- if not $issuer }}
{{- $selfSigned := dict "root" . "name" "self-signed" }}
{{- $ca := dict "root" . "name" "ca" }}
{{- $issuer = dict "kind" "Issuer" "name" (include "toolgate.name" $ca) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "toolgate.metadata" $selfSigned | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "toolgate.metadata" $ca | nindent 2 }}
spec:
  isCA: true
  commonName: {{ include "toolgate.name" $ca }}
  secretName: {{ include "toolgate.name" $ca }}
  duration: 87600h
  # With the same key, certificates from before and after a renewal verify alike.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: {{ include "toolgate.name" $selfSigned }} }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "toolgate.metadata" $ca | nindent 2 }}
spec:
  ca: { secretName: {{ include "toolgate.name" $ca }} }
{{- end }}
{{- range $name, $_ := include "toolgate.components" . | fromYaml }}
{{- $it := dict "root" $ "name" $name }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  secretName: {{ include "toolgate.name" $it }}-tls
  commonName: {{ include "toolgate.name" $it }}
  dnsNames: [{{ include "toolgate.host" $it }}]
  usages: [digital signature, client auth {{- if not (has $name (list "gateway" "apply")) }}, server auth{{ end }}]
  privateKey: { algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always }
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- end }}
