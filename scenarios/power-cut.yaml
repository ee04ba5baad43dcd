# A killed process leaves what it wrote with the operating system, which puts it on the disk later. A power cut does not.
# A quorum queue syncs before it confirms. A classic queue on RabbitMQ 4 does not. This needs Linux and root.
title: A power cut against a kill
description: >-
  300 confirmed, persistent messages wait in a durable queue when the broker is killed, or loses its power. Every queue
  keeps them through the kill. On RabbitMQ 4 only a quorum queue keeps them through the power cut.
pattern: hello
messages: 300
rounds: 1
consumers: { start: after-faults }
variants:
  classic-kill: { faults: [{ action: kill, target: broker, at: published }] }
  classic-power-cut: { faults: [{ action: power-cut, target: broker, at: published }] }
  quorum-kill: { queue: { type: quorum }, faults: [{ action: kill, target: broker, at: published }] }
  quorum-power-cut: { queue: { type: quorum }, faults: [{ action: power-cut, target: broker, at: published }] }
claims:
  - says: A classic queue loses confirmed messages in a power cut
    variant: classic-power-cut
    versions: ">=4.0"
    metric: lostConfirmed
    above: 0
  - says: A classic queue keeps confirmed messages through a power cut
    variant: classic-power-cut
    versions: "<3.12"
    metric: lost
    is: 0
  - says: A classic queue keeps them through a kill
    variant: classic-kill
    metric: lost
    is: 0
  - says: A quorum queue keeps them through a kill
    variant: quorum-kill
    metric: lost
    is: 0
  - says: A quorum queue keeps them through a power cut
    variant: quorum-power-cut
    metric: lost
    is: 0
