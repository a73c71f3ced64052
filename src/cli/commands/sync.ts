import { Buffer } from "node:buffer";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import process from "node:process";
import { Option } from "@commander-js/extra-typings";
import { messageOf } from "../../api/logger.ts";
import type { RouteOutput } from "../../api/hub-api.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError, EXIT } from "../frame/errors.ts";
import { filesUnder, isDirectory, readInput } from "../frame/files.ts";
import { outputOption, printList } from "../frame/output.ts";
import { note } from "../frame/terminal.ts";

export function syncCommand(): AnyCommand {
  return command("sync", "Trade sealed files with clusters that have no network.", {
    "Take in what came from the sites": "farspoke sync import /media/usb",
    "Write what goes to them": "farspoke sync export --out /media/usb",
  }).addCommand(exportFiles()).addCommand(importFiles());
}

function exportFiles(): AnyCommand {
  return hubCommand(
    "export",
    "Write a file for each cluster that syncs by file. Each holds all that its cluster lacks.",
    {
      "For every such cluster": "farspoke sync export --out /media/usb",
      "For one route": "farspoke sync export --selector route=north --out /media/usb",
    },
  )
    .requiredOption("--out <directory>", "where to write the files")
    .option("-l, --selector <selector>", "the clusters with these labels, whether they dial or not")
    .addOption(
      new Option("--cluster <cluster>", "this cluster, whether it dials or not").conflicts("selector"),
    )
    .addOption(outputOption())
    .action(async (options) => {
      const { selector, out } = options;
      const hub = await connect(options);
      const names = options.cluster !== undefined
        ? [options.cluster]
        : (await hub.list("listClusters", { selector }))
          .filter(({ state }) => state === "Online" || state === "Offline")
          .filter(({ transport }) => selector !== undefined || transport === "file")
          .map(({ name }) => name);
      if (names.length === 0) {
        throw new CliError(
          selector ? "No enrolled cluster matches" : "No cluster syncs by file",
          'Enrol one first: "farspoke sync import" the file that its agent wrote.',
          { exitCode: EXIT.negative },
        );
      }
      await mkdir(out, { recursive: true });
      const written = [];
      for (const cluster of names) {
        const { fileName, content } = await hub.call("exportSync", { name: cluster });
        const bytes = Buffer.from(content, "base64");
        const file = join(out, basename(fileName));
        // An agent may be watching the directory, and a stick may be pulled.
        const partial = join(out, `.${basename(fileName)}.partial`);
        await writeFile(partial, bytes, { flush: true });
        await rename(partial, file);
        written.push({ cluster, file, bytes: bytes.length });
      }
      await printList(written, options.output, {
        header: ["CLUSTER", "BYTES", "FILE"],
        row: ({ cluster, bytes, file }) => [cluster, bytes, file],
      });
    });
}

function importFiles(): AnyCommand {
  return hubCommand("import", "Take in the files that agents wrote. Repeated and late files do no harm.", {
    "Everything on a stick": "farspoke sync import /media/usb",
  })
    .argument("<path...>", "files, or directories to search")
    .addOption(outputOption())
    .action(async (paths, options) => {
      const hub = await connect(options);
      const [{ HubRefusal }, files] = await Promise.all([import("../fleet/client.ts"), agentFiles(paths)]);
      const imported: (RouteOutput<"importSync"> & { file: string })[] = [];
      for (const file of files) {
        const content = Buffer.from((await readInput(file)).bytes).toString("base64");
        try {
          imported.push({ file, ...await hub.call("importSync", { content }) });
        } catch (error) {
          // One bad file must not keep the other sites' files out.
          if (!(error instanceof HubRefusal) || error.status >= 500 || error.status === 401) throw error;
          note(`error: ${file}: ${messageOf(error)}`, "red");
          process.exitCode = EXIT.negative;
        }
      }
      await printList(imported, options.output, {
        header: ["CLUSTER", "OUTCOME", "NEW EVENTS", "FILE"],
        row: ({ cluster, outcome, events, file }) => [cluster, outcome, events, file],
      });
      if (imported.length < files.length) note("Fetch a fresh copy of each refused file from its site.");
    });
}

async function agentFiles(paths: string[]): Promise<string[]> {
  const { isAgentFileName } = await import("../../link/sync-file.ts");
  const files: string[] = [];
  for (const path of paths) {
    const found = path !== "-" && await isDirectory(path) ? await filesUnder(path, isAgentFileName) : [path];
    if (found.length === 0) {
      throw new CliError(`${path} holds no file from an agent`, "Copy the agent's --sync-dir there.");
    }
    files.push(...found);
  }
  return files;
}
