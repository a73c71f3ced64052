import { type Document, readDocuments, readObjects, type SourcedObject } from "../../manifest/read.ts";
import { CliError } from "./errors.ts";
import { readInput, readInputs } from "./files.ts";

/** Reads a YAML or JSON file that must hold exactly one document. */
export async function readOneDocument(path: string, maxBytes?: number): Promise<Document> {
  const { bytes, source } = await readInput(path, maxBytes);
  const documents = readDocuments(bytes, source);
  if (documents.length === 1) return documents[0]!;
  throw new CliError(`${source} holds ${documents.length} documents, and must hold one`, "Check the path.");
}

/** The objects in files, under directories, or on stdin. */
export async function readAllObjects(paths: string[]): Promise<SourcedObject[]> {
  return (await readInputs(paths)).flatMap(({ bytes, source }) => readObjects(bytes, source));
}
