# ares with all features, and the tools for Solidity. From the repository's root:
# docker build -f deploy/Dockerfile -t ares .
FROM rust:1.95-bookworm AS build
WORKDIR /ares
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/ares/target \
    cargo build --locked --profile dist --all-features && cp target/dist/ares /usr/local/bin/

# Forge and solc come from npm, at the versions that the tests use.
FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/solidity
COPY tests/tools/solidity .
RUN npm install && npm cache clean --force \
    && python3 -m venv /opt/slither \
    && /opt/slither/bin/pip install --no-cache-dir --requirement requirements.txt
ENV PATH=$PATH:/opt/solidity/node_modules/.bin:/opt/slither/bin \
    FOUNDRY_SOLC=/opt/solidity/solc.mjs \
    ARES_HOME=/var/lib/ares

RUN useradd --uid 10001 --user-group --create-home --home-dir "$ARES_HOME" ares
COPY --from=build /usr/local/bin/ares /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/ares
EXPOSE 8642
ENTRYPOINT ["ares"]
CMD ["serve", "--listen", "0.0.0.0:8642"]
