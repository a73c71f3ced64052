import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

const THEME_KEY = "farspoke-theme";
const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");

/** Until the user chooses, the system's setting holds. */
export function restoreTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
}

function systemTheme(): string {
  return SYSTEM_IS_DARK.matches ? "dark" : "light";
}

function currentTheme(): string {
  return localStorage.getItem(THEME_KEY) ?? systemTheme();
}

export function ThemeSwitch(): VNode {
  const [theme, setTheme] = useState(currentTheme);
  useEffect(() => {
    const update = (): void => setTheme(currentTheme());
    SYSTEM_IS_DARK.addEventListener("change", update);
    update();
    return () => SYSTEM_IS_DARK.removeEventListener("change", update);
  }, []);
  const other = theme === "dark" ? "light" : "dark";
  function toggle(): void {
    if (other === systemTheme()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, other);
    restoreTheme();
    setTheme(other);
  }
  return (
    <button type="button" class="quiet" onClick={toggle}>{other === "dark" ? "Dark" : "Light"} theme</button>
  );
}
