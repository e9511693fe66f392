# Build the programs first, then: make images
# The context holds the static binaries and the build host's CA certificates.
FROM scratch AS base
COPY ca-certificates.crt /etc/ssl/certs/
ENV SLUICE_DATA_DIR=/var/lib/sluice

FROM base AS sluice-gateway
COPY sluice-gateway /usr/local/bin/
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/sluice-gateway"]

FROM base AS sluiced
COPY sluiced sluice /usr/local/bin/
# Temporal looks its user up, and there is no /etc/passwd. HOME is where to mount .docker for registry logins.
ENV USER=root HOME=/root
EXPOSE 8090
ENTRYPOINT ["/usr/local/bin/sluiced"]
