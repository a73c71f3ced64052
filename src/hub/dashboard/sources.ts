/**
 * Every file that browsers load, as text, so that it travels inside the binary. `?text` sets the text apart
 * from the module of the same path. That and `@ts-types` keep the DOM's types away from the hub's code.
 */
// @ts-types="./text.d.ts"
import preact from "preact" with { type: "text" };
// @ts-types="./text.d.ts"
import preactHooks from "preact/hooks" with { type: "text" };
// @ts-types="./text.d.ts"
import preactJsx from "preact/jsx-runtime" with { type: "text" };
import hubApiDiagnosis from "../../api/hub-api-diagnosis.ts?text" with { type: "text" };
import hubApiRequest from "../../api/hub-api-request.ts?text" with { type: "text" };
import hubApiWording from "../../api/hub-api-wording.ts?text" with { type: "text" };
import logger from "../../api/logger.ts?text" with { type: "text" };
import object from "../../api/object.ts?text" with { type: "text" };
import wording from "../../api/wording.ts?text" with { type: "text" };
import brand from "./browser/brand.tsx?text" with { type: "text" };
import clusterPage from "./browser/cluster-page.tsx?text" with { type: "text" };
import filterBox from "./browser/filter-box.tsx?text" with { type: "text" };
import fleetPage from "./browser/fleet-page.tsx?text" with { type: "text" };
import icon from "./browser/icon.svg" with { type: "text" };
import keyboard from "./browser/keyboard.ts?text" with { type: "text" };
import live from "./browser/live.ts?text" with { type: "text" };
import location from "./browser/location.ts?text" with { type: "text" };
import logPages from "./browser/log-pages.tsx?text" with { type: "text" };
import main from "./browser/main.tsx?text" with { type: "text" };
import pager from "./browser/pager.tsx?text" with { type: "text" };
import parts from "./browser/parts.tsx?text" with { type: "text" };
import placementPage from "./browser/placement-page.tsx?text" with { type: "text" };
import placementsPage from "./browser/placements-page.tsx?text" with { type: "text" };
import rolloutActions from "./browser/rollout-actions.tsx?text" with { type: "text" };
import session from "./browser/session.ts?text" with { type: "text" };
import shell from "./browser/shell.tsx?text" with { type: "text" };
import signIn from "./browser/sign-in.tsx?text" with { type: "text" };
import style from "./browser/style.css" with { type: "text" };
import targets from "./browser/targets.tsx?text" with { type: "text" };
import theme from "./browser/theme.tsx?text" with { type: "text" };
import timeline from "./browser/timeline.tsx?text" with { type: "text" };

export const LIBRARIES: Record<string, string> = {
  "preact": preact,
  "preact/hooks": preactHooks,
  "preact/jsx-runtime": preactJsx,
};

export const FILES: Record<string, string> = {
  "../../api/hub-api-diagnosis.ts": hubApiDiagnosis,
  "../../api/hub-api-request.ts": hubApiRequest,
  "../../api/hub-api-wording.ts": hubApiWording,
  "../../api/logger.ts": logger,
  "../../api/object.ts": object,
  "../../api/wording.ts": wording,
  "./browser/brand.tsx": brand,
  "./browser/cluster-page.tsx": clusterPage,
  "./browser/filter-box.tsx": filterBox,
  "./browser/fleet-page.tsx": fleetPage,
  "./browser/icon.svg": icon,
  "./browser/keyboard.ts": keyboard,
  "./browser/live.ts": live,
  "./browser/location.ts": location,
  "./browser/log-pages.tsx": logPages,
  "./browser/main.tsx": main,
  "./browser/pager.tsx": pager,
  "./browser/parts.tsx": parts,
  "./browser/placement-page.tsx": placementPage,
  "./browser/placements-page.tsx": placementsPage,
  "./browser/rollout-actions.tsx": rolloutActions,
  "./browser/session.ts": session,
  "./browser/shell.tsx": shell,
  "./browser/sign-in.tsx": signIn,
  "./browser/style.css": style,
  "./browser/targets.tsx": targets,
  "./browser/theme.tsx": theme,
  "./browser/timeline.tsx": timeline,
};
