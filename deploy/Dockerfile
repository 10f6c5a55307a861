# One image for every service. From the repository's root: docker build -f deploy/Dockerfile -t toolgate .

# The binary links to the builder's glibc, so the runtime's must be at least as new.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-trixie
# glibc and the public CA certificates, with no shell or package manager.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Cargo goes by file times, so without `touch` it could take another checkout's code from the cache.
RUN --mount=type=cache,id=toolgate-crates,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=toolgate-target,target=/cache,sharing=locked \
    find . -type f -exec touch {} + \
    && cargo build --release --locked --package toolgate --target-dir /cache \
    && cp /cache/release/toolgate /toolgate
# A new volume takes the owner of the folder that it covers, so Compose's jobs need no root.
WORKDIR /state
RUN mkdir -m 700 demo secrets
WORKDIR /state/secrets
RUN mkdir master-key audit-key operator-token service-token database redis

FROM ${RUNTIME_IMAGE}
COPY --from=build /toolgate /usr/local/bin/toolgate
COPY --from=build --chown=65532:65532 /state /state
USER 65532:65532
EXPOSE 7400 7401
ENTRYPOINT ["toolgate"]
