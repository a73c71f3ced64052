/** `npm run generate`: writes the files of the Helm chart that derive from something else. */
import { writeFile } from "node:fs/promises";
import { generatedChartFiles } from "./chart-files.ts";

for (const [url, content] of await generatedChartFiles()) {
  await writeFile(url, `${JSON.stringify(content, null, 2)}\n`);
}
