FROM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/usr/bin/warren ./cmd/warren && mkdir /data

FROM scratch
COPY --from=build /out /
COPY LICENSE /usr/share/doc/warren/copyright
COPY --from=build --chown=65532:65532 /data /var/lib/warren
USER 65532:65532
# These only move defaults: a file at that path need not exist, and its listeners count.
ENV WARREN_DATA_DIR=/var/lib/warren WARREN_ALL_INTERFACES=true RABBITMQ_CONFIG_FILE=/etc/rabbitmq/rabbitmq.conf
VOLUME /var/lib/warren
EXPOSE 5672 15672 25672
ENTRYPOINT ["/usr/bin/warren"]
CMD ["serve"]
