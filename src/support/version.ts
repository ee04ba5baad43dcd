import manifest from "../../package.json" with { type: "json" };

/** Harrier's own version. */
export const VERSION: string = manifest.version;
