/** The bar at the top, and the page that the URL names. */
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Caller } from "../../../api/hub-api-views.ts";
import { Brand } from "./brand.tsx";
import { ClusterPage } from "./cluster-page.tsx";
import { FleetPage } from "./fleet-page.tsx";
import { href, type Place, usePlace } from "./location.ts";
import { AuditPage, EventsPage } from "./log-pages.tsx";
import { PlacementPage } from "./placement-page.tsx";
import { PlacementsPage } from "./placements-page.tsx";
import { signOut } from "./session.ts";
import { ThemeSwitch } from "./theme.tsx";

const SECTIONS = new Map([["clusters", "Clusters"], ["placements", "Placements"], ["events", "Events"], [
  "audit",
  "Audit",
]]);

export function Shell({ caller }: { caller: Caller }): VNode {
  const place = usePlace();
  const { section, name } = place;
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    document.title = `${name ?? SECTIONS.get(section) ?? "Clusters"} · Farspoke`;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [section, name]);
  return (
    <>
      <header class="top">
        <div class="row">
          <Brand />
          <nav aria-label="Sections">
            {[...SECTIONS].map(([path, title]) => (
              <a key={path} href={href(path)} aria-current={path === section ? "page" : undefined}>{title}</a>
            ))}
          </nav>
          <span class="spread">
            {caller.name} <span class="chip">{caller.role}</span>
          </span>
          <span>
            <ThemeSwitch />
            <button type="button" class="quiet" onClick={() => signOut()}>Sign out</button>
          </span>
        </div>
      </header>
      <main ref={main} class="stack" tabIndex={-1}>
        <Page key={`${section}/${name}`} {...place} />
      </main>
    </>
  );
}

function Page({ section, name, query }: Place): VNode {
  switch (section) {
    case "placements":
      return name ? <PlacementPage name={name} query={query} /> : <PlacementsPage query={query} />;
    case "events":
      return <EventsPage query={query} />;
    case "audit":
      return <AuditPage />;
    default:
      return name ? <ClusterPage name={name} /> : <FleetPage query={query} />;
  }
}
