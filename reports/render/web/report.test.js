// Opens real reports in headless Chromium with the network off. EVICTLAB is the binary, and CHROMIUM the browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const folder = mkdtempSync(join(tmpdir(), "evictlab-"));
const binary = resolve(process.env.EVICTLAB ?? "../../../target/debug/evictlab");
const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close().then(() => rmSync(folder, { recursive: true })));

/** @param {string} line words separated by spaces @param {string[]} more */
function evictlab(line, ...more) {
  execFileSync(binary, [...line.split(" "), ...more], { cwd: folder, stdio: "pipe" });
}

/** @param {string} name */
const json = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

/**
 * Fails if the page logs an error, opens a dialog or asks for anything but itself.
 * @param {string} name
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(page: import("playwright-core").Page) => Promise<void>} visit
 */
async function open(name, options, visit) {
  const context = await browser.newContext({ offline: true, ...options });
  const [page, url, trouble] = [await context.newPage(), pathToFileURL(join(folder, name)).href, []];
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("dialog", (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() === url || trouble.push(request.url()));
  await page.goto(url);
  await visit(page);
  await context.close();
  assert.deepEqual(trouble, []);
}

/** The cells of the last table that has this column. @param {import("playwright-core").Page} page @param {string} name */
async function column(page, name) {
  const header = page.getByRole("columnheader", { name: new RegExp(`^${name}\\W*$`) }).last();
  return header.evaluate((it) =>
    [...it.closest("table").tBodies[0].rows].map(({ cells }) => ({ text: cells[it.cellIndex].textContent, ...cells[it.cellIndex].dataset })),
  );
}

/** @param {import("playwright-core").Page} page */
const figures = (page) => page.locator("figure").evaluateAll((all) => all.map((it) => it.dataset.figure));

evictlab("generate scan t.csv --requests 60000 --keys 20000 --rate 500 --ttl 30s");
evictlab("compare t.csv --policy allkeys-lru,allkeys-lfu,sieve --maxmemory 1500kb,2mb,3mb --out r.html --out r.json --out r-{}.svg");

test("the charts are drawn, and only those of what was varied", () =>
  open("r.html", {}, async (page) => {
    assert.deepEqual(await figures(page), ["hit-ratio", "hit-ratio-over-time", "memory-over-time", "memory", "misses"]);
    for (const series of await page.locator(".wide g[data-series]").all()) {
      assert.ok((await series.boundingBox()).width > 0);
    }
    assert.match(await page.locator("figure .legend").first().innerText(), /clairvoyant/);
    assert.ok(statSync(join(folder, "r.html")).size < 1e6);
  }));

test("the table and the values under the pointer are the JSON's", () =>
  open("r.html", {}, async (page) => {
    const { runs } = json("r.json");
    for (const [name, field] of [["hit ratio", "hit_ratio"], ["memory", "used_memory"], ["evicted", "evicted_keys"]]) {
      assert.deepEqual((await column(page, name)).map((cell) => Number(cell.value)), runs.map((run) => run[field]));
    }
    const shown = (await column(page, "hit ratio")).map((cell) => cell.text.replace("* ", ""));
    assert.deepEqual(shown, runs.map((run) => `${(100 * run.hit_ratio).toFixed(2)}%`));

    const run = runs.find((it) => it.policy === "allkeys-lru");
    const ratios = [run, ...(run.repeats ?? [])].map((it) => it.hit_ratio);
    const mean = ratios.reduce((sum, it) => sum + it) / ratios.length;
    await page.locator("figure").first().getByRole("button", { name: "allkeys-lfu" }).click();
    await page.locator("figure").first().getByRole("button", { name: "sieve" }).click();
    await page.locator('.wide g[data-series="0"] path[fill^="#"]').first().hover();
    assert.match(await page.locator("#tip").innerText(), new RegExp(`^allkeys-lru\n${(100 * mean).toFixed(2)}%.* at 1.46 MiB$`));
  }));

test("a series can be hidden, and a column sorted both ways", () =>
  open("r.html", {}, async (page) => {
    const figure = page.locator("figure").first();
    for (const visible of [false, true]) {
      await figure.getByRole("button", { name: "allkeys-lfu" }).click();
      assert.equal(await figure.locator('.wide g[data-series="1"]').isVisible(), visible);
      assert.ok(await figure.locator('.wide g[data-series="0"]').isVisible());
    }
    const ascending = json("r.json").runs.map((run) => run.evicted_keys).sort((a, b) => a - b);
    for (const expected of [ascending, [...ascending].reverse()]) {
      await page.getByRole("table").getByRole("button", { name: "evicted" }).click();
      assert.deepEqual((await column(page, "evicted")).map((cell) => Number(cell.value)), expected);
    }
  }));

test("it fits a phone, is dark when asked, and prints dark on light", () =>
  open("r.html", { viewport: { width: 360, height: 700 }, colorScheme: "dark" }, async (page) => {
    const lightness = () => page.evaluate(() => Number(getComputedStyle(document.body).color.match(/\d+/)[0]));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    assert.ok(await page.locator(".narrow svg").first().isVisible());
    assert.ok((await lightness()) > 200);
    await page.emulateMedia({ media: "print" });
    assert.ok((await lightness()) < 60);
  }));

test("a plan opens with its answer, and cost sweeps get their own charts", async () => {
  evictlab("plan t.csv --target-hit-ratio 45% --policy allkeys-lfu --out plan.html --out plan.json");
  await open("plan.html", {}, async (page) => {
    const { plan } = json("plan.json");
    assert.equal(await page.locator(".headline").innerText(), plan.finding[0]);
    assert.equal((await page.locator("pre").first().innerText()).trim(), plan.conf.join("\n"));
    assert.equal(Number((await column(page, "size")).at(-1).value), plan.ram_total);
  });
  evictlab("compare t.csv --set hz=1,100 --set appendonly=no,yes --out costs.html");
  await open("costs.html", {}, async (page) => {
    assert.deepEqual((await figures(page)).slice(0, 3), ["expiry", "persistence", "latency"]);
  });
});

test("names that look like markup stay text, in pages and figures", async () => {
  const name = `<img src=x onerror=alert(1)>"'&.csv`;
  const rows = Array.from({ length: 4000 }, (_, index) => `${index / 100},get,${index % 2 ? "{a}" : "b"}:${index % 300},900,`);
  writeFileSync(join(folder, name), `time,op,key,size,ttl\n${rows.join("\n")}\n`);
  evictlab("compare --server ideal --policy lru,fifo --maxmemory 50kb,100kb --out odd.json", name);
  const [results, policy] = [json("odd.json"), "</script></text><script>alert(2)</script>|;"];
  results.runs.filter((run) => run.policy === "fifo").forEach((run) => Object.assign(run, { policy }));
  results.runs[0].prefixes[0].pattern = "<b>*</b>";
  writeFileSync(join(folder, "odd.json"), JSON.stringify(results));
  evictlab("report odd.json --out odd.html --out odd-{}.svg");
  await open("odd.html", {}, async (page) => {
    assert.equal(await page.locator("h1").innerText(), `Replay of ${name}`);
    assert.equal(await page.locator("script, img, b").count(), 1);
    assert.equal((await column(page, "policy"))[1].text, policy);
  });
  const files = readdirSync(folder).filter((file) => file.endsWith(".svg"));
  assert.ok(files.includes("odd-hit-ratio.svg") && files.includes("r-misses.svg"));
  for (const file of files) {
    await open(file, {}, async (page) => assert.equal(await page.locator("parsererror, script, img").count(), 0));
  }
});
