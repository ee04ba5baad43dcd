import process from "node:process";

/** Harrier's child processes start here too, and load only their own code. */
async function dispatch(args: string[]): Promise<number> {
  if (args[0] === "__worker") return await (await import("./worker/serve.ts")).serve();
  if (args[0] === "__guardian") return await (await import("./process/guardian-main.ts")).watch();
  return await (await import("./cli/program.ts")).main(args);
}

const code = await dispatch(process.argv.slice(2));
// A pipe takes output asynchronously, and exiting would cut it short.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit(code);
