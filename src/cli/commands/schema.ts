import { type AnyCommand, command } from "../frame/command.ts";
import { printData } from "../frame/output.ts";

export function schemaCommand(): AnyCommand {
  return command("schema", "Print the JSON Schema of Farspoke's kinds, for editors.", {
    "Save it for a yaml-language-server comment to point at": "farspoke schema > farspoke.schema.json",
  }).action(async () => {
    const { editorSchema } = await import("../../api/editor-schema.ts");
    await printData(editorSchema(), "json");
  });
}
