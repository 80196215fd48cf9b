# The gateway alone, with no shell. docs/deployment.md says how to run it.

FROM rust:1.94-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/gateway --root /image/usr
RUN strip /image/usr/bin/loggia \
    && ldd /image/usr/bin/loggia | grep -o '/[^ ]*' | xargs cp --parents --target-directory /image \
    && cp --parents /etc/ssl/certs/ca-certificates.crt /image \
    && mkdir -m 1777 /image/tmp \
    && mkdir -m 700 /state

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65534:65534 /state /var/lib/loggia
USER 65534:65534
ENV LOGGIA_CONFIG=/etc/loggia/loggia.toml
EXPOSE 8080
ENTRYPOINT ["/usr/bin/loggia"]
CMD ["serve"]
