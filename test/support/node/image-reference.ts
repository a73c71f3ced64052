/** Parses image references as container runtimes do. */

export interface ImageReference {
  /** With its registry, such as `docker.io/library/nginx`. */
  repository: string;
  /** `latest` if the reference has neither a tag nor a digest. */
  tag?: string;
  digest?: string;
}

export function parseImageReference(reference: string): ImageReference {
  const [, name, tag, digest] = reference.match(
    /^((?:[\w.-]+(?::\d+)?\/)?[a-z\d][a-z\d._/-]*)(?::(\w[\w.-]*))?(?:@(sha256:[a-f\d]{64}))?$/,
  ) ??
    [];
  if (!name) throw new Error(`Invalid image reference "${reference}"`);
  const hasRegistry = /^(localhost|[^/]*[.:][^/]*)\//.test(name);
  const repository = (hasRegistry ? name : `docker.io/${name}`)
    .replace(/^docker\.io\/(?=[^/]+$)/, "docker.io/library/");
  return { repository, tag: tag ?? (digest ? undefined : "latest"), digest };
}
