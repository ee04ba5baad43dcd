# This is how a cluster is upgraded. Harrier stops the next node only once every replica is running again.
title: Rolling restart
description: >-
  Each of three nodes is shut down and started again in turn, under load. A quorum queue always has its majority, and
  loses nothing.
pattern: work-queue
duration: 35s
broker: { nodes: 3 }
queue: { type: quorum }
producers: { count: 3, rate: 150, resend: true }
consumers: { count: 3, work: 2ms }
faults:
  - { action: rolling-restart, target: cluster, at: 1s }
claims:
  - says: A rolling restart loses nothing
    metric: lost
    is: 0
