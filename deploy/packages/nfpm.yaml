# The .deb and the .rpm. ./build fills in the variables, and runs nfpm where it has gathered the files.
name: sluice
version: ${PACKAGE_VERSION}
version_schema: none
arch: ${PACKAGE_ARCH}
section: admin
maintainer: The Sluice project
license: Apache-2.0
description: |-
  Canary releases for Docker and Compose
  Sluice starts a new version beside the old, gives it a share of live traffic,
  compares the two, and promotes it or rolls it back.
# Docker is not named, because each vendor packages it under another name.
overrides:
  deb:
    depends: [passwd, ca-certificates]
  rpm:
    depends: [shadow-utils, ca-certificates]
scripts:
  postinstall: scripts/postinstall
  preremove: scripts/preremove
  postremove: scripts/postremove
contents:
  - {src: bin/*, dst: /usr/bin/, file_info: {mode: 0755}}
  - {src: units/*, dst: /usr/lib/systemd/system/, file_info: {mode: 0644}}
  - {src: bash/*, dst: /usr/share/bash-completion/completions/, file_info: {mode: 0644}}
  - {src: fish/*, dst: /usr/share/fish/vendor_completions.d/, file_info: {mode: 0644}}
  - {src: zsh/*, dst: /usr/share/zsh/vendor-completions/, file_info: {mode: 0644}, packager: deb}
  - {src: zsh/*, dst: /usr/share/zsh/site-functions/, file_info: {mode: 0644}, packager: rpm}
  - {src: share, dst: /usr/share/sluice, type: tree}
  - {src: doc, dst: /usr/share/doc/sluice, type: tree}
  - {dst: /etc/sluice, type: dir, file_info: {mode: 0755}}
