# From the top of the checkout: docker build -f deploy/containers/Dockerfile -t nqueens:0.3.0 .
FROM rust:1.94-bookworm AS build
WORKDIR /src
COPY . .
# For --version; the image is built without the history.
ARG NQUEENS_COMMIT
RUN RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --path cli --target host-tuple --no-track --root out/usr
RUN mkdir -p out/etc/ssl/certs empty && cp /etc/ssl/certs/ca-certificates.crt out/etc/ssl/certs/
RUN bash deploy/licences.sh out/usr/share/doc/nqueens/licences
RUN mkdir out/usr/share/doc/ca-certificates && cp /usr/share/doc/ca-certificates/copyright /usr/share/common-licenses/MPL-2.0 out/usr/share/doc/ca-certificates/

FROM scratch
COPY --from=build /src/out/ /
# A new volume takes its owner from its directory. A ledger from stdin is copied to /tmp.
COPY --from=build --chown=65532:65532 /src/empty /state
COPY --from=build --chown=65532:65532 /src/empty /tmp
USER 65532:65532
ENV PATH=/usr/bin XDG_STATE_HOME=/state
EXPOSE 7092
ENTRYPOINT ["nqueens"]
CMD ["--help"]
