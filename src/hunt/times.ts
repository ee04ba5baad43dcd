/** The times by which a hunt decides, in milliseconds. Those for the end of one message are with what sends it. */
export const TIMES = {
  /** An outage outlasts a program's quick retries. */
  outage: 3000,
  /**
   * A trial is first given this long for a message that is unfinished, or a program that is away, besides what those
   * usually take. That decides nothing: a trial that runs out of it is run again, and gets the whole of `drain`.
   */
  patience: 5000,
  /** In place of that, for a program that a finding shows to stay away, after a kind of harm that has kept it away before. */
  knownAbsence: 1000,
  /** The quiet after each group's last step. A harm can leave a second copy on its way through the broker. */
  afterLastStep: { undisturbed: 5, harmed: 30 },
  /** A timed strike cannot be placed with any certainty within a shorter gap between two steps. */
  shortestGap: 2,
  /** Where the work shows as requests, a gap is sampled once for each stretch of this length: about one write to a disk. */
  unseenWrite: 5,
  /** The effects are counted at least this far apart, and at least so many times as far as counting takes. */
  betweenCounts: { least: 1500, factor: 8 },
  /** Between two counts while Harrier waits for late work. */
  whileWaiting: 1000,
  /** Once each route has had a few undisturbed messages, no more are sent after this long. */
  learning: 3000,
  /** Once a control has had its fewest messages, no more are sent after this long. */
  control: 10_000,
  /** A second instance gets this long for a message, besides the time that one takes. */
  takeOver: { first: 150, again: 2000 },
  /** A program gets this long to finish after SIGTERM, besides that. */
  grace: 5000,
  /** What the budget keeps in hand, for ending the round and writing the reports. */
  ending: 4000,
};
