/** `/` goes to the search box, `j` and `k` move between rows, and so do the arrows once a row has focus. */
export function handleShortcut(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
  const search = document.querySelector<HTMLElement>("input[type=search]");
  const rows = [...document.querySelectorAll<HTMLElement>("tbody td:first-child a")];
  const at = rows.indexOf(target);
  const typing = target.closest("input, select, dialog") !== null;
  let next: HTMLElement | null | undefined;
  if (typing) next = target === search && key === "ArrowDown" ? rows[0] : undefined;
  else if (key === "/") next = search;
  else if (key === "j" || (key === "ArrowDown" && at >= 0)) next = rows[at + 1];
  else if (key === "k" || (key === "ArrowUp" && at >= 0)) next = rows[at - 1] ?? search;
  if (!next) return;
  event.preventDefault();
  next.focus();
}
