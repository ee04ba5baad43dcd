# Does a Python worker lose messages when it is killed? This one does not. To see the faulty one caught, add:
#   --set 'consumers.command=[python3, acks_first.py]'
title: A Python worker under SIGKILL
pattern: work-queue
messages: 400
consumers:
  count: 2
  command: [python3, worker.py] # run in this file's folder
faults:
  - { action: kill, target: consumer, at: 400ms }
  - { action: kill, target: consumer, at: 800ms }
  - { action: kill, target: consumer, at: 1200ms }
claims:
  - says: The worker loses nothing when it is killed
    metric: lost
    is: 0
