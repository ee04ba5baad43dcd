# The first tutorial: one producer, one queue, one consumer, through the default exchange.
# The rate is modest, so latency shows the broker's own delay and not a backlog.
# For the most that the broker will take, add:  --set producers.rate=unlimited
title: Hello world
description: One producer sends to one consumer through the default exchange, with every safety on.
pattern: hello
duration: 3s
warmup: 1s
producers: { rate: 2000 }
