// The token that `handraise enroll` left on this machine.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** It goes only to the service that gave it, so there is none for another `url`. */
export function enrolled(url: string | undefined): { url: string; token: string } | undefined {
  try {
    const file =
      process.env.HANDRAISE_ENROLLMENT ||
      join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "handraise", "enrollment.json");
    const saved = JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
    const isWhole = typeof saved.url === "string" && typeof saved.token === "string";
    return isWhole && (!url || url.trim().replace(/\/+$/, "") === saved.url) ? saved : undefined;
  } catch {
    return undefined;
  }
}
