# From source:              docker build -t localhost/farspoke:0.2.0 .
# With nothing to pull:     npm run rootfs && docker build --build-arg ROOTFS=prebuilt -t localhost/farspoke:0.2.0 .
ARG ROOTFS=source
ARG BUILDER=node:26-bookworm-slim

FROM ${BUILDER} AS source
WORKDIR /farspoke
COPY package.json package-lock.json deno.json .npmrc ./
COPY build build
COPY src src
RUN npm run rootfs

FROM scratch AS prebuilt
COPY dist/rootfs /farspoke/dist/rootfs

FROM ${ROOTFS} AS rootfs

FROM scratch
COPY --from=rootfs /farspoke/dist/rootfs/system /
COPY --from=rootfs --chown=65532:65532 /farspoke/dist/rootfs/home /var/lib/farspoke
# The root file system may be read-only, and SQLite spills large sorts to TMPDIR.
ENV PATH=/usr/local/bin HOME=/var/lib/farspoke TMPDIR=/var/lib/farspoke
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/farspoke"]
CMD ["--help"]
