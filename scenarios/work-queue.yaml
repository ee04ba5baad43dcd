# Several consumers share one queue, and each message goes to one of them.
# Three consumers at 5 ms a message can do 600 a second; they are offered 400.
title: Work queue
description: Three consumers compete for the tasks of two producers. Each task takes 5 ms.
pattern: work-queue
duration: 4s
warmup: 1s
producers: { count: 2, rate: 400 }
consumers: { count: 3, work: 5ms, prefetch: 1 }
