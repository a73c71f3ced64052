import { render, type VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Caller } from "../../../api/hub-api-views.ts";
import { handleShortcut } from "./keyboard.ts";
import { session } from "./session.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";
import { restoreTheme } from "./theme.tsx";

function App(): VNode {
  const [state, setState] = useState<{ caller?: Caller; why?: string }>({});
  useEffect(() => {
    session.addEventListener("signed-out", (event) => setState({ why: (event as CustomEvent).detail }));
  }, []);
  if (state.caller) return <Shell caller={state.caller} />;
  return <SignIn why={state.why} onSignedIn={(caller) => setState({ caller })} />;
}

restoreTheme();
document.addEventListener("keydown", handleShortcut);
render(<App />, document.body);
