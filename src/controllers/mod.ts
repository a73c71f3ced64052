/** Runs every controller of one class. */
import { messageOf } from "../api/logger.ts";
import type { Reporter } from "../api/report.ts";
import { keyOf } from "../kube/watch.ts";
import { bundles } from "./bundle/kind.ts";
import { caInjectionController, namesWithState } from "./ca-injection/controller.ts";
import { clusterProviderController } from "./cluster-provider/controller.ts";
import { type EnvironmentOptions, openEnvironment } from "./environment.ts";
import { clusterFanouts, fanouts } from "./fanout/kinds.ts";
import { ownerController } from "./owner/controller.ts";
import { Runner } from "./runner/runner.ts";
import { type Running, settle } from "./settle.ts";

export interface ControllersOptions extends EnvironmentOptions {
  reporter: Reporter;
}

export interface Controllers {
  /** Resolves once there is nothing left to do, or `signal` aborts. */
  settled(): Promise<{ ready: boolean }>;
  /** Resolves after the first pass over every CAInjection. */
  injected: Promise<void>;
  /** Resolves after `signal` aborts, once the last pass has ended. */
  done: Promise<void>;
}

export function runControllers(options: ControllersOptions): Controllers {
  const { client, namespace, className, reporter, log, signal } = options;
  const runners = new Map<string, Running>();
  // A ledger is all that is left of an owner that was deleted while no agent ran.
  const environment = openEnvironment(options, ({ owner }) => {
    const runner = runners.get(owner.kind);
    void runner?.listed.then(() => runner.wake(keyOf(owner)));
  });
  const { local: { watches }, remotes } = environment.clusters;

  runners.set(bundles.kind.kind, new Runner(ownerController(bundles, environment), options));
  let injected = Promise.resolve();
  if (className === undefined) {
    runners.set(clusterFanouts.kind.kind, new Runner(ownerController(clusterFanouts, environment), options));
    runners.set(fanouts.kind.kind, new Runner(ownerController(fanouts, environment), options));
    runners.set("ClusterProvider", new Runner(clusterProviderController(remotes), options));
    const injections = new Runner(caInjectionController({ watches, namespace }), options);
    runners.set("CAInjection", injections);
    injected = injections.listed.then(() => injections.drained());
    injected.then(async () => {
      for (const name of await namesWithState(client, namespace)) injections.wake(name);
    }).catch((error: unknown) =>
      log.debug("cannot look for deleted CAInjections", { error: messageOf(error) })
    );
  }

  const all = [...runners.values()];
  void Promise.all(all.map(({ listed }) => listed)).then(() => reporter.resourcesListed());
  return {
    settled: () =>
      Promise.race([environment.ledgers.listed, ...all.map(({ done }) => done)]).then(() =>
        settle(all, signal)
      ),
    injected,
    done: Promise.all(all.map(({ done }) => done)).then(() => undefined),
  };
}
