# From the top of the checkout:  docker build -f deploy/Dockerfile -t landbot .
FROM docker.io/library/rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path bot/landbot --root /out

FROM docker.io/library/debian:bookworm-slim
# tini reaps the processes that git leaves in the background.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/landbot --shell /usr/sbin/nologin landbot \
    && install -d -o landbot -g landbot -m 750 /var/lib/landbot
COPY --from=build /out/bin/landbot /usr/bin/landbot

USER 10001:10001
WORKDIR /var/lib/landbot
ENV LANDBOT_CONFIG=/etc/landbot/landbot.toml LANDBOT_LOG_FORMAT=json
VOLUME /var/lib/landbot
EXPOSE 8080
ENTRYPOINT ["tini", "--", "landbot"]
CMD ["serve"]
