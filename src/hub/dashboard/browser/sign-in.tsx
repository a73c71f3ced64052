import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Caller } from "../../../api/hub-api-views.ts";
import { messageOf } from "../../../api/logger.ts";
import { Brand } from "./brand.tsx";
import { Notice } from "./parts.tsx";
import { call, Refused, storedToken, storeToken } from "./session.ts";

const NOT_ACCEPTED = "The hub does not accept this token. It must be an API token, not a join token.";

export function SignIn(
  { why, onSignedIn }: { why?: string; onSignedIn(caller: Caller): void },
): VNode | null {
  const [error, setError] = useState<string>();
  const input = useRef<HTMLInputElement>(null);
  const resuming = storedToken() !== null && error === undefined;

  async function signIn(token: string): Promise<void> {
    if (/[^!-~]/.test(token)) return setError(NOT_ACCEPTED);
    try {
      const caller = await call("whoami", {}, token);
      storeToken(token);
      onSignedIn(caller);
    } catch (failure) {
      setError(failure instanceof Refused ? NOT_ACCEPTED : messageOf(failure));
    }
  }

  useEffect(() => void (resuming && signIn(storedToken()!)), []);
  useLayoutEffect(() => input.current?.focus(), [resuming]);
  if (resuming) return null;
  return (
    <form
      class="card stack sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        signIn(input.current!.value.trim());
      }}
    >
      <Brand />
      <h1>Sign in</h1>
      <Notice>{error ?? why}</Notice>
      <label>
        API token<input ref={input} type="password" autocomplete="current-password" required />
      </label>
      <button type="submit" class="primary">Sign in</button>
      <p class="muted">
        An admin makes one with<br />
        <code>farspoke token create --role viewer</code>
      </p>
    </form>
  );
}
