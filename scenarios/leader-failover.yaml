# A quorum queue confirms a message once a majority has it on disk, so the loss of one node of three takes nothing.
# What was unconfirmed at that moment may or may not be in the queue: only sending it again makes that good.
title: Leader failover
description: >-
  The node that leads a quorum queue is killed under load. The others elect a new leader within moments, the workers
  move on to them, and nothing is lost.
pattern: work-queue
duration: 8s
broker: { nodes: 3 }
queue: { type: quorum }
producers: { count: 3, rate: 300, resend: true }
consumers: { count: 3, work: 2ms }
faults:
  - { action: kill, target: leader, at: 2s, downtime: 2s }
claims:
  - says: A quorum queue loses nothing with its leader
    metric: lost
    is: 0
