# From the repository's root: docker build -f deploy/Dockerfile -t divisor-game:0.5.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:bookworm-slim
# For the client commands, when they call a server over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/bin/divisor-game /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# Not in CMD, which any argument replaces. `health` reads it too. It takes IPv4 and IPv6.
ENV DIVISOR_GAME_LISTEN=[::]:50051
EXPOSE 50051
HEALTHCHECK --start-period=60s CMD ["divisor-game", "health"]
ENTRYPOINT ["divisor-game"]
CMD ["serve"]
