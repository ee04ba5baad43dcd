# The image of the workers of `harrier run --on kubernetes`: Harrier as one executable, on Bun.
ARG BUILDER=node:24-slim
ARG BASE=debian:trixie-slim

FROM ${BUILDER} AS build
WORKDIR /harrier
COPY bunfig.toml deno.json deno.lock package.json ./
COPY scenarios scenarios
COPY src src
RUN npx -y "deno@$(node -p 'require("./package.json").devDependencies.deno')" task compile

FROM ${BASE}
COPY --from=build /harrier/harrier /usr/local/bin/harrier
USER 65532
ENTRYPOINT ["harrier"]
