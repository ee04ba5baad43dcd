# Everything dies, again and again, under load. At-least-once delivery takes all five of the settings below.
# Turn any one off, as with --set consumers.ack=false, and the claim fails. Duplicates are the price.
title: Chaos
description: >-
  Consumers, producers and the broker are all killed repeatedly under load. A durable queue, persistent messages,
  confirms with resending, and acknowledgements after the work together lose nothing.
pattern: work-queue
duration: 20s
queue: { durable: true }
producers: { count: 2, rate: 600, persistent: true, confirm: true, resend: true }
consumers: { count: 3, work: 2ms, ack: true, prefetch: 20 }
faults:
  - { action: kill, target: consumer, at: 1s, every: 1500ms, downtime: 300ms }
  - { action: kill, target: producer, at: 2s, every: 2500ms, downtime: 200ms }
  - { action: kill, target: broker, at: 4s, every: 9s }
claims:
  - says: With the safe settings nothing is lost, whatever dies
    metric: lost
    is: 0
