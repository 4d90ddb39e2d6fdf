FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /cmpd ./cmd/cmpd

FROM hashicorp/terraform:1.15.5 AS terraform

FROM debian:stable-slim
# tini reaps the processes that an engine's provisioners leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/cmpd cmpd \
    && useradd --system --user-group cmpd-engine
COPY --from=terraform /bin/terraform /usr/local/bin/terraform
COPY --from=build /cmpd /usr/local/bin/cmpd
USER cmpd
ENV CMPD_DATA_DIR=/var/lib/cmpd CMPD_LISTEN=:8080
EXPOSE 8080
# With a certificate the same port speaks TLS, under another name than this one.
HEALTHCHECK CMD url=127.0.0.1:${CMPD_LISTEN##*:}/readyz; curl -fs --noproxy '*' "http://$url" || curl -fsk --noproxy '*' "https://$url"
ENTRYPOINT ["tini", "--", "cmpd"]
CMD ["serve"]
