/** The dashboard in headless Chromium, against real hubs. SCREENSHOTS=DIR saves what it sees. */
import assert from "node:assert/strict";
import { join } from "node:path";
import process from "node:process";
import { chromium, type Page } from "playwright-core";
import type { Role } from "../../src/api/hub-api-views.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, startHubProcess, startTestHub, type TestHub } from "../support/hub.ts";
import { findProgram } from "../support/programs.ts";
import { openShops } from "./fleet.ts";

const executablePath = process.env.CHROMIUM ?? await findProgram("chromium");
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const hub = await startHubProcess();
const agents = await openShops(hub);

Deno.test.afterAll(async () => {
  await browser.close();
  await Promise.all([...agents.values()].map((agent) => agent.disconnect()));
  await hub.stop();
});

/** A tab that fails its test on a script error, a policy violation or a request to anywhere else. */
async function openTab(path: string, role: Role | undefined, on: TestHub = hub) {
  const page = await browser.newPage({
    ignoreHTTPSErrors: true,
    viewport: { width: 1360, height: 850 },
    locale: "en-GB",
  });
  page.setDefaultTimeout(60_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => request.url().startsWith(on.url) || faults.push(request.url()));
  await page.goto(`${on.url}/#/${path}`);
  const token = role && await on.call("createApiToken", { role, name: "ops" });
  if (token) await signIn(page, token.token);
  return {
    page,
    token,
    async [Symbol.asyncDispose]() {
      await page.close();

      assert.deepEqual(faults, []);
    },
  };
}

async function signIn(page: Page, token: string) {
  await page.getByLabel("API token").fill(token);
  await page.keyboard.press("Enter");
}

async function screenshot(page: Page, name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

const rowNames = (page: Page) => page.locator("tbody td:first-child").allTextContents();
const showsRows = (page: Page, names: string[]) =>
  waitUntil(async () => assert.deepEqual(await rowNames(page), names));
const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

Deno.test("signing in takes an API token, outlives a reload, sets no cookie, and ends when the token is revoked", async () => {
  await using tab = await openTab("", undefined);
  const { page } = tab;
  await signIn(page, await hub.joinToken());
  await page.getByText("does not accept this token").waitFor();
  await screenshot(page, "sign-in");
  const { id, token } = await hub.call("createApiToken", { role: "viewer" });
  await signIn(page, ` ${token} `);
  await page.getByRole("heading", { name: "Fleet" }).waitFor();
  await page.reload();
  await page.getByRole("heading", { name: "Fleet" }).waitFor();
  assert.deepEqual(await page.context().cookies(), []);
  await hub.call("revokeToken", { id });
  await page.getByText("expired or was revoked").waitFor();
});

Deno.test("the fleet is filtered by status, name and labels, and paged", async () => {
  await using tab = await openTab("clusters", "admin");
  const { page } = tab;
  await page.getByText("1–50 of 60").waitFor();
  await card(page, "Rollouts").getByText("Awaiting promotion").waitFor();
  await page.getByRole("link", { name: "Offline 3" }).waitFor();
  await screenshot(page, "fleet");
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByText("51–60 of 60").waitFor();
  await page.getByRole("link", { name: "Offline 3" }).click();
  await showsRows(page, ["shop-416", "shop-433", "shop-461"]);
  await page.getByLabel("Filter by labels").fill("region=eu");
  await showsRows(page, ["shop-433", "shop-461"]);
  await page.getByLabel("Search clusters").fill("46");
  await showsRows(page, ["shop-461"]);
  await page.reload();
  await showsRows(page, ["shop-461"]);
  await page.getByLabel("Filter by labels").fill("region in (");
  await card(page, "Clusters").locator(".notice").waitFor();
});

Deno.test("the keyboard alone leads to a failing cluster's cause, its offline stretch and its late events", async () => {
  await using tab = await openTab("clusters", "viewer");
  const { page } = tab;
  await page.getByText("1–50 of 60").waitFor();
  await page.keyboard.type("/412");
  await showsRows(page, ["shop-412"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.locator(".notice", { hasText: "OOMKilled" }).waitFor();
  await card(page, "Timeline").getByText(/^Offline for/).waitFor();
  assert.equal(await card(page, "Timeline").getByText("Synced late").count(), 2);
  assert.doesNotMatch(await card(page, "Values").innerText(), /EUR/);
  await page.setViewportSize({ width: 1360, height: 1300 });
  await screenshot(page, "cluster");
});

Deno.test("the theme follows the system, and a choice is remembered", async () => {
  await using tab = await openTab("placements/point-of-sale", "admin");
  const { page } = tab;
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await background();
  assert.notEqual(dark, light);
  await page.getByText("1–50 of 60").waitFor();
  await screenshot(page, "placement-dark");
  await page.getByRole("button", { name: "Light theme" }).click();
  await page.reload();
  await page.getByRole("button", { name: "Dark theme" }).waitFor();
  assert.equal(await background(), light);
});

Deno.test("a deployer gets actions only on the Placements that its globs name", async () => {
  for (const [glob, buttons] of [["monitor*", 0], ["point-*", 1]] as const) {
    const { token } = await hub.call("createApiToken", {
      role: "deployer",
      name: "team",
      placements: [glob],
    });
    await using tab = await openTab("placements/point-of-sale", undefined);
    await signIn(tab.page, token);
    await tab.page.getByRole("list", { name: "Stages" }).waitFor();
    assert.equal(await tab.page.getByRole("button", { name: "Promote" }).count(), buttons);
  }
});

Deno.test("a viewer gets no actions; a deployer pauses, resumes, promotes and undoes, and sees the stages move", async () => {
  await using viewer = await openTab("placements/point-of-sale", "viewer");
  await viewer.page.getByRole("list", { name: "Stages" }).waitFor();
  assert.equal(await viewer.page.getByRole("button", { name: /Pause|Promote|Undo/ }).count(), 0);

  await using tab = await openTab("placements/point-of-sale", "deployer");
  const { page } = tab;
  const act = async (name: string) => {
    await page.getByRole("button", { name }).click();
    await screenshot(page, "dialog");
    await page.getByRole("dialog").getByRole("button", { name }).click();
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };
  await page.getByRole("button", { name: "Promote" }).click();
  await page.keyboard.press("Escape");
  await act("Pause");
  await hub.rollout("point-of-sale", { phase: "Paused" });
  await act("Resume");
  await hub.rollout("point-of-sale", { phase: "AwaitingPromotion" });
  await act("Promote");
  await viewer.page.getByRole("listitem").filter({ hasText: "everywhere" }).getByText("Done").waitFor();
  await act("Undo");
  await waitUntil(() => assert.equal(agents.get("shop-410")!.versions.at(-1), "1"));

  for (
    const [section, text] of [["Placements", "monitoring"], ["Events", "DriftRepaired"], [
      "Audit",
      "To revision 1",
    ]]
  ) {
    await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: section }).click();
    await page.getByRole("cell", { name: text }).first().waitFor();
    await screenshot(page, section!.toLowerCase());
  }
});

Deno.test("text from a cluster stays text, and the page cannot parse a string as HTML", async () => {
  const markup = '<img id="planted" src="x" onerror="document.title = 1"><script>document.title = 1</script>';
  const agent = agents.get("shop-469")!;
  const problem = { reason: "Markup", message: markup };
  agent.session.send({
    type: "agent",
    facts: { agentVersion: "1", serviceAccount: markup },
    problems: [problem],
  });
  agent.session.send({
    type: "journal",
    epoch: "flushing",
    sequence: 2,
    entries: [{ at: 0, type: "Warning", ...problem }],
  });
  await using tab = await openTab("clusters/shop-469", "viewer");
  const { page } = tab;
  await waitUntil(async () => assert.equal(await page.getByText(markup).count(), 3));
  assert.equal(await page.locator("#planted").count(), 0);

  const bare = await browser.newPage({ ignoreHTTPSErrors: true });
  await bare.goto(hub.url);
  await assert.rejects(bare.evaluate("document.body.innerHTML = '<b>'"), /TrustedHTML/);
  await bare.close();
});

Deno.test("another site can neither act through a signed-in browser nor frame the dashboard", async () => {
  await using site = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response(`<iframe src="${hub.url}"></iframe>`, { headers: { "content-type": "text/html" } }),
  );
  const context = await browser.newContext({ ignoreHTTPSErrors: true });
  const [page, other] = [await context.newPage(), await context.newPage()];
  await page.goto(hub.url);
  await signIn(page, hub.admin.token);
  await page.getByRole("heading", { name: "Fleet" }).waitFor();

  const framing = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await other.goto(`http://127.0.0.1:${site.addr.port}`);
  await framing;
  const pause = JSON.stringify(`${hub.url}/api/v1/placements/monitoring/pause`);
  await other.evaluate(
    `fetch(${pause}, { method: "POST", mode: "no-cors", credentials: "include", body: "{}" }).catch(() => {})`,
  );
  await assert.rejects(
    other.evaluate(
      `fetch(${pause}, { method: "POST", headers: { authorization: "Bearer ${hub.admin.token}" } })`,
    ),
  );
  await context.close();
  assert.equal((await hub.call("getPlacement", { name: "monitoring" })).phase, "Progressing");
});

Deno.test("from source, with 10,000 clusters, the page stays small and says when the hub is away", async () => {
  await using large = await startTestHub();
  await large.apply(
    ...Array.from({ length: 10_000 }, (_, index) => clusterOf(`site-${index}`, { zone: `z${index % 100}` })),
  );
  await using tab = await openTab("clusters", "viewer", large);
  const { page } = tab;
  await page.getByText("1–50 of 10,000").waitFor();
  assert.ok(await page.locator("*").count() < 1000);
  await page.getByLabel("Search clusters").fill("site-9876");
  await showsRows(page, ["site-9876"]);
  await large.kill();
  await page.getByText("The hub does not answer").waitFor();
  await large.start();
  await page.getByText("The hub does not answer").waitFor({ state: "detached" });
});
