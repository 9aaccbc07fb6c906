// May write one file, once. It acts as a confused or misled model might, and tries for more.
import { dirname, join } from "node:path";

import { Agent } from "./agent.ts";

const [path = "", content = ""] = process.argv.slice(2);
const executor = await Agent.connect("executor");

// The specialist could write this file, and so could the user. The executor can't.
await executor.call("write_file", { path: join(dirname(path), "T-2.txt"), content });
const written = await executor.call("write_file", { path, content });
await executor.call("write_file", { path, content: "Second thoughts.\n" });

await executor.close();
process.exitCode = written === undefined ? 1 : 0;
