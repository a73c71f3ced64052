/** A typed client of the hub's API, derived from its route table. */
import * as v from "valibot";
import { requestFor } from "../../api/hub-api-request.ts";
import { apiError } from "../../api/hub-api-views.ts";
import {
  type HubConfig,
  MAX_PAGE_SIZE,
  type Page,
  type RouteInput,
  type RouteName,
  type RouteOutput,
  routes,
} from "../../api/hub-api.ts";
import { validate } from "../../manifest/validate.ts";
import { CliError, EXIT } from "../frame/errors.ts";
import { type Reply, send } from "./transport.ts";

type ListRoute = { [N in RouteName]: "limit" extends keyof RouteInput<N> ? N : never }[RouteName];
type Item<N extends ListRoute> = RouteOutput<N>["items"][number];

const HINTS: Record<string, string> = {
  Unauthorized: 'Ask an admin for a new API token: "farspoke token create --role ROLE".',
  Forbidden: "Use a token whose role allows this.",
  NotFound: 'See what exists with "farspoke get clusters", "get placements", "secret list" or "token list".',
  Invalid: "Mend the input and run the command again.",
  TooManyRemovals: "If that is what you want, run it again with a higher --max-removals.",
};

/** The hub answered, and said no. */
export class HubRefusal extends CliError {
  readonly status: number;
  readonly reason: string;

  constructor(status: number, { reason, message }: v.InferOutput<typeof apiError>) {
    const fallback = status >= 500
      ? "See the hub's log, and try again."
      : 'See how things stand with "farspoke get clusters" or "farspoke get placements".';
    super(message, HINTS[reason] ?? fallback, { exitCode: status === 409 ? EXIT.negative : EXIT.failure });
    this.status = status;
    this.reason = reason;
  }
}

export class HubClient {
  readonly config: HubConfig;

  constructor(config: HubConfig) {
    this.config = config;
  }

  async call<N extends RouteName>(
    name: N,
    input: RouteInput<N>,
    signal?: AbortSignal,
  ): Promise<RouteOutput<N>> {
    // A bad name could change the path of the request. What apply sends was checked as it was read.
    if (name !== "apply") validate(routes[name].input, input);
    const reply = await send(this.config, requestFor(name, input), signal);
    const body = jsonOf(reply);
    if (reply.status === 200 && v.is(routes[name].output, body)) return body as RouteOutput<N>;
    if (reply.status !== 200 && v.is(apiError, body)) throw new HubRefusal(reply.status, body);
    throw new CliError(
      `${this.config.url} answered with HTTP ${reply.status}, and not as a Farspoke hub of this version does`,
      "Check the URL, any proxy in front of the hub, and that the hub and the CLI have the same version.",
    );
  }

  /** The items of every page, or the first `most`. */
  async list<N extends ListRoute>(
    name: N,
    input: RouteInput<N>,
    most: number = Infinity,
  ): Promise<Item<N>[]> {
    const items: Item<N>[] = [];
    let after: string | undefined;
    do {
      const limit = Math.min(MAX_PAGE_SIZE, most - items.length);
      const page: Page<Item<N>> = await this.call(name, { ...input, limit, after });
      items.push(...page.items);
      after = page.next;
    } while (after !== undefined && items.length < most);
    return items;
  }
}

function jsonOf({ text }: Reply): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
