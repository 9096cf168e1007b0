# Build from the top of the repository; docs/install.md has the arguments.
#   docker build -f deploy/Dockerfile -t tagwright .
# The builder's Debian release must be no later than the base's.
ARG BASE=docker.io/library/debian:trixie-slim
ARG BUILDER=docker.io/library/rust:1.95-trixie

FROM ${BUILDER} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY .cargo .cargo
COPY config config
COPY src src
COPY tests/bench/fleet.rs tests/bench/
ARG TAGWRIGHT_COMMIT
ARG TAGWRIGHT_DOCS_URL
RUN cargo install --locked --path . --root /out

# The binary alone: `--target binary --output FOLDER`.
FROM scratch AS binary
COPY --from=build /out/bin/tagwright /

FROM ${BASE} AS system
# The CA roots bring OpenSSL, which serves SSH. tini reaps what `ext:` scripts leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM system AS renderers
# A folder of the build context with SHA256SUMS, and perhaps the archives that it names.
ARG RENDERERS=deploy/renderers
COPY deploy/renderers/install /install
COPY ${RENDERERS} /archives
RUN /install /archives /out

FROM system AS runtime
COPY --from=renderers /out/ /usr/local/bin/
COPY --from=build /out/bin/tagwright /usr/local/bin/
COPY LICENSE /app/
COPY docs /app/docs
RUN echo 'tagwright:x:1000:1000::/app:/bin/sh' >>/etc/passwd \
    && echo 'tagwright:x:1000:' >>/etc/group \
    && chown 1000:1000 /app \
    # Where Argo CD Image Updater's v0.18 and v1 Deployments look for their binary.
    && ln -s tagwright /usr/local/bin/argocd-image-updater \
    && ln -s /usr/local/bin/tagwright /manager
ENV HOME=/app
WORKDIR /app
USER 1000
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/tagwright"]
CMD ["run"]

# For `ext:` scripts that call aws, and for commits signed with OpenPGP.
FROM runtime AS with-tools
USER 0
RUN apt-get update \
    && apt-get install -y --no-install-recommends awscli gpg gpg-agent \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
USER 1000

FROM runtime
