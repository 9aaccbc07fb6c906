// Holds the root: it may read every ticket and write every reply. It passes on one ticket.
import { join } from "node:path";

import { Agent, setting } from "./agent.ts";

const tickets = join(setting("FILES"), "tickets");
const coordinator = await Agent.connect("coordinator");

await coordinator.call("list_directory", { path: tickets });
const scope = {
  read_text_file: { path: join(tickets, "T-1.txt") },
  write_file: { path: { under: join(setting("FILES"), "replies") }, content: "*" },
};
const done = await coordinator.handOff("specialist", { scope, calls: 3 }, "T-1.txt");

await coordinator.close();
process.exitCode = done ? 0 : 1;
