# A new quorum queue confirms messages before the node has written down that the queue's log exists. Harrier lets queues
# rest for `settle` before a kill, since a queue in service is old. A service that declares its queue and publishes at
# once has no such rest.
title: A young queue
description: >-
  A quorum queue is declared, confirms 100 messages, and the broker is killed at once. The messages do not come back. A
  queue that is a second and a half older keeps them.
pattern: hello
messages: 100
rounds: 1
queue: { type: quorum }
consumers: { start: after-faults }
faults:
  - { action: kill, target: broker, at: published }
variants:
  young: { settle: 0s }
  settled: {}
claims:
  - says: A quorum queue that is killed just after its declaration loses confirmed messages
    variant: young
    metric: lostConfirmed
    above: 0
  - says: One that has rested keeps them
    variant: settled
    metric: lost
    is: 0
