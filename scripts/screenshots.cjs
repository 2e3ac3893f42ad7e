// The browser's part of scripts/screenshots. It runs in a project that has evidence.
"use strict";

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

const [ecg, environment, images] = process.argv.slice(2);

/** What `ecg review` prints in a terminal, up to its first prompt. */
async function review() {
  const env = { ...process.env, ECG: ecg, ENVIRONMENT: environment, TERM: "xterm", NO_COLOR: "" };
  const terminal = spawn("script", ["-qec", 'stty cols 100 rows 50; "$ECG" review --env "$ENVIRONMENT"', "/dev/null"], { env });
  let printed = "";
  for await (const line of createInterface(terminal.stdout)) {
    printed += line + "\n";
    if (!line.includes("[a]ccept")) continue;
    terminal.stdin.end("q");
    return printed;
  }
  throw new Error(`ecg review showed no package:\n${printed}`);
}

/** @param {string} printed */
function asPage(printed) {
  /** @type {Record<string, string>} */
  const styles = { 1: "font-weight:bold", 2: "color:#98a0ad", 31: "color:#ff9c94", 32: "color:#7bd99a", 33: "color:#ecc66b" };
  let style = "";
  const spans = printed.split("\x1b[").map((part) => {
    const [, code = "", text = part] = /^(\d+)m(.*)/s.exec(part) ?? [];
    style = code === "0" ? "" : `${style};${styles[code] ?? ""}`;
    return `<span style="${style}">${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</span>`;
  });
  return `<pre style="width:100ch;padding:1em;background:#14161a;color:#e4e7ec;font:14px/1.35 monospace">$ ecg review\n${spans.join("")}</pre>`;
}

async function main() {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  const server = spawn(ecg, ["serve", "--port", "0", "--env", environment], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    const [address] = await once(createInterface(server.stdout), "line", { signal: AbortSignal.timeout(30_000) });
    const page = await browser.newPage({ viewport: { width: 1180, height: 860 } });
    await page.goto(address);
    await page.keyboard.press("j");
    await page.screenshot({ path: `${images}/queue.png` });
    await page.keyboard.press("Enter");
    await page.waitForURL("**/package/**");
    await page.emulateMedia({ colorScheme: "dark" });
    await page.screenshot({ path: `${images}/package.png` });

    const terminal = await browser.newPage();
    await terminal.setContent(asPage(await review()));
    await terminal.locator("pre").screenshot({ path: `${images}/terminal.png` });
  } finally {
    server.kill();
    await browser.close();
  }
}

main();
