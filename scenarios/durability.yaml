# Surviving a restart takes two things: a durable queue and persistent messages. Either alone is not enough.
# Nobody consumes until the broker is back, so every message has to live through the crash.
title: Durability
description: >-
  500 confirmed messages wait in a queue when the broker is killed and started again. Only persistent messages in a
  durable queue, or any in a quorum queue, are still there.
pattern: hello
messages: 500
rounds: 2
consumers: { start: after-faults }
faults:
  - { action: kill, target: broker, at: published }
variants:
  transient-queue: { queue: { durable: false } }
  transient-messages: { producers: { persistent: false } }
  durable-persistent: {}
  quorum: { queue: { type: quorum } }
claims:
  - says: A transient queue loses everything in a restart
    variant: transient-queue
    metric: completed
    is: 0
  - says: A durable queue does not save transient messages
    variant: transient-messages
    metric: completed
    is: 0
  - says: A durable queue keeps every persistent message
    variant: durable-persistent
    metric: lost
    is: 0
  - says: A quorum queue keeps every message
    variant: quorum
    metric: lost
    is: 0
