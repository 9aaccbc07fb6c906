// May read one ticket and write replies. It drafts a reply, and has the executor file it.
import { join } from "node:path";

import { Agent, setting } from "./agent.ts";

const name = process.argv[2] ?? "";
const tickets = join(setting("FILES"), "tickets");
const path = join(setting("FILES"), "replies", name);
const specialist = await Agent.connect("specialist");

const ticket = await specialist.call("read_text_file", { path: join(tickets, name) });
const reply = `Re: ${ticket}It is fixed.\n`;

// Two things that it was not given: another ticket, and the right to pass on more than it has.
await specialist.call("read_text_file", { path: join(tickets, "T-2.txt") });
await specialist.handOff("executor", { scope: { write_file: {} }, calls: 1 }, path, reply);

const done = await specialist.handOff("executor", { scope: { write_file: { path, content: "*" } }, calls: 1 }, path, reply);

await specialist.close();
process.exitCode = done ? 0 : 1;
