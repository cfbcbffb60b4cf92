# deploy/release sets the variables.
name: warren
version: ${VERSION}
arch: ${ARCHITECTURE}
section: net
license: Apache-2.0
maintainer: The Warren project
description: |
  Clustered message broker for RabbitMQ's clients
  Warren speaks AMQP 0-9-1, AMQP 1.0 and RabbitMQ's management API. A queue
  lives on one node, plus the copies that it asks for.
# The unit reloads with the program kill, which is in procps.
depends: [passwd, procps]
contents:
  - {src: "${BINARY}", dst: /usr/bin/warren, expand: true}
  - {src: deploy/debian/warren.service, dst: /usr/lib/systemd/system/warren.service, file_info: {mode: 0644}}
  - {src: deploy/debian/warren.conf, dst: /etc/warren/warren.conf, type: config|noreplace, file_info: {mode: 0640}}
  - {src: README.md, dst: /usr/share/doc/warren/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/warren/CHANGELOG.md}
  - {src: LICENSE, dst: /usr/share/doc/warren/copyright}
  - {src: docs, dst: /usr/share/doc/warren/docs, type: tree}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
