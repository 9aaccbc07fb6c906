// Fetches each URL, and pays for it if the gate allows. See README.md.
import { readFileSync } from "node:fs";
import { x402Client } from "@x402/core/client";
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment } from "@x402/fetch";
import { isHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { guard } from "./gate.ts";

function usage(problem: string): never {
  console.error(problem);
  process.exit(2);
}

const setting = (name: string): string => process.env[name] || usage(`set ${name}; README.md says to what`);
const secret = (name: string): string => readFileSync(setting(name), "utf8").trim();

const urls = process.argv.slice(2);
if (urls.length === 0) usage("usage: node main.ts URL…");
const walletKey = secret("WALLET_KEY_FILE");
if (!isHex(walletKey) || walletKey.length !== 66) usage("WALLET_KEY_FILE must hold 0x and 64 hexadecimal digits");

const client = new x402Client().register("eip155:*", new ExactEvmScheme(privateKeyToAccount(walletKey)));
guard(client, {
  url: setting("REMIT_URL"),
  chain: setting("REMIT_CHAIN"),
  key: setting("REMIT_KEY"),
  settleToken: secret("REMIT_SETTLE_TOKEN_FILE"),
});
const fetchAndPay = wrapFetchWithPayment(fetch, client);

for (const url of urls) {
  try {
    const response = await fetchAndPay(url);
    console.log(response.status, JSON.stringify(await response.text()));
    if (!response.ok) process.exitCode = 1;
  } catch (error) {
    console.error(String(error));
    process.exitCode = 1;
  }
}
