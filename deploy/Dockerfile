# One image for every service. From the repository's root: docker build -f deploy/Dockerfile -t toolgate .

FROM rust:1.95-bookworm AS chef
RUN cargo install cargo-chef --version '^0.1' --locked
WORKDIR /src

# The recipe changes only with the dependencies, so an edit to the sources keeps their layer.
FROM chef AS plan
COPY . .
RUN cargo chef prepare --recipe-path recipe.json

FROM chef AS build
COPY --from=plan /src/recipe.json .
RUN cargo chef cook --release --locked --package toolgate --recipe-path recipe.json
COPY . .
RUN cargo build --release --locked --package toolgate
# A new volume takes the owner of the folder that it covers, so Compose's jobs need no root.
WORKDIR /state
RUN mkdir -m 700 demo secrets
WORKDIR /state/secrets
RUN mkdir master-key audit-key operator-token service-token database redis

# glibc and the public CA certificates, with no shell or package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/toolgate /usr/local/bin/toolgate
COPY --from=build --chown=65532:65532 /state /state
USER 65532:65532
EXPOSE 7400 7401
ENTRYPOINT ["toolgate"]
