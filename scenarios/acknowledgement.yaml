# Under noAck the broker forgets a message as soon as it has sent it, and prefetch does not hold it back.
# With acknowledgements it keeps the message until the work is done, and gives it to someone else if need be.
title: Acknowledgement
description: >-
  Two consumers share 400 tasks of 10 ms, and one is killed halfway. Under noAck everything that it had been sent dies
  with it. With acknowledgements the broker still has the unfinished tasks, and delivers them again.
pattern: work-queue
messages: 400
rounds: 3
consumers: { count: 2, work: 10ms, prefetch: 2 }
faults:
  - { action: kill, target: consumer, at: 1s, downtime: 200ms }
variants:
  noAck: { consumers: { ack: false } }
  ack: { consumers: { ack: true } }
claims:
  - says: noAck loses what a killed consumer held
    variant: noAck
    metric: lost
    above: 0
  - says: With acknowledgements a killed consumer loses nothing
    variant: ack
    metric: lost
    is: 0
  - says: With acknowledgements its unfinished work is delivered again
    variant: ack
    metric: redelivered
    above: 0
