data_dir: data
gateway:
  listen: 127.0.0.1:{{.Port}}
  admin_listen: 127.0.0.1:{{.Admin}}
{{- if .TLS}}
  listeners: {public: {tls: true}}
  certificates: [{cert_file: cert.pem, key_file: cert.pem}]
{{- end}}
  weight_overrides: {s0/v1: 90, s0/v2: 10}
  services:
{{- range $i, $host := .Hosts}}
    s{{$i}}:
      hosts: [{{$host}}]
      health_path: /healthz
      {{if $.Replay}}replay: true{{end}}
      instances:
        baseline: {version: v1, url: "http://127.0.0.1:{{$.Baseline}}"}
        {{if not (or $i $.Calm)}}canary: {version: v2, url: "http://127.0.0.1:{{$.Canary}}"}{{end}}
{{- end}}
