# "Persistent" means that the broker will write the message, not that it has. Only a confirm says that it has.
# The broker is killed while the producer is sending flat out, so there are always messages on their way.
title: Publisher confirms
description: >-
  The broker is killed in the middle of a stream of persistent messages. Without confirms the producer cannot tell which
  were lost. With them it can, and by sending those again it loses none, though some may then arrive twice.
pattern: hello
duration: 1s
rounds: 2
consumers: { start: after-faults, prefetch: 1000 }
faults:
  - { action: kill, target: broker, at: 500ms }
variants:
  no-confirms: { producers: { confirm: false } }
  confirms: {}
  confirms-resend: { producers: { resend: true } }
claims:
  - says: Without confirms, persistent messages can be lost
    variant: no-confirms
    metric: lost
    above: 0
  - says: No confirmed message is lost
    variant: confirms
    metric: lostConfirmed
    is: 0
  - says: Sending again what was not confirmed loses nothing
    variant: confirms-resend
    metric: lost
    is: 0
