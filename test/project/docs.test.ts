/** Holds the manual to the source: its links, the tests that it names, and its list of reasons. */
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/checkout.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const prose = (path: string) => read(path).replace(/^```.*?^```/gms, "");

function filesIn(folder: string, extension: string): string[] {
  const names = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(extension)).map((name) => join(folder, name));
}

/** The first group of every match. */
function found(text: string, pattern: RegExp): string[] {
  return [...text.matchAll(pattern)].map(([, group]) => group!);
}

const pages = filesIn("docs", ".md");

Deno.test("every relative link leads to a file, and to a heading in it", () => {
  const anchorsOf = (page: string) =>
    found(prose(page), /^#+ (.+)$/gm).map((title) =>
      title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
    );
  const dead = ["README.md", "CHANGELOG.md", ...pages].flatMap((page) =>
    found(prose(page), /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
    }).map((link) => `${page}: ${link}`)
  );
  assert.deepEqual(dead, []);
});

Deno.test("the README lists every page", () => {
  assert.deepEqual(pages.filter((page) => !read("README.md").includes(`](${page})`)), []);
});

Deno.test("every guarantee and failure case names a test that exists", () => {
  const cases: number[] = [];
  for (const row of found(read("docs/guarantees.md"), /^\| (?!Guarantee|Case|-)(.+)$/gm)) {
    const number = parseInt(row);
    if (number) cases.push(number);
    const tests = [...row.matchAll(/\]\(\.\.\/(test\/[^)]+)\)(?:: "([^"]+)")?/g)];
    assert.ok(tests.length > 0, row);
    for (const [, file, words] of tests) {
      const names = found(read(file!), /\.(?:test|step)\(\s*["`](.+)["`],/g);
      const fits = (name: string) =>
        number
          ? found(name, /\(cases? ([\d, ]+)\)/g).join().split(",").map(Number).includes(number)
          : name.includes(words!);
      assert.ok(names.some(fits), `${file} has no test for ${words ?? `case ${number}`}`);
    }
  }
  assert.deepEqual(cases, Array.from({ length: 40 }, (_, index) => index + 1));
});

Deno.test("troubleshooting has every reason that the source names, and no other", () => {
  const source = filesIn("src", ".ts").map(read).join("\n");
  const listed = new Set(
    found(read("docs/troubleshooting.md"), /^\| ((?:`\w+`(?:, )?)+) /gm).flatMap((cell) =>
      found(cell, /`(\w+)`/g)
    ),
  );
  assert.deepEqual([...listed].filter((reason) => !source.includes(`"${reason}"`)), []);

  const reasons = found(
    source,
    /(?:\b(?:reason|refused)(?::| =)(?: [^\n",]+ [?:])?|new (?:Refusal|ReconcileError|Refused|LinkError)\((?:\s*\d+,)?|\b(?:abort|close|waiting)\()\s*"([A-Z]\w+)"/g,
  );
  const page = read("docs/troubleshooting.md");
  assert.ok(reasons.length > 100);
  assert.deepEqual([...new Set(reasons)].filter((reason) => !page.includes(`\`${reason}\``)), []);
});
