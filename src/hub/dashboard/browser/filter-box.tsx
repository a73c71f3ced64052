import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { setFilters } from "./location.ts";

const SETTLE_MS = 150;

interface Props {
  /** Its name in the URL. */
  filter: string;
  value?: string;
  label: string;
  placeholder: string;
  suggestions?: string[];
}

/** A text box that puts its content in the URL once typing pauses. */
export function FilterBox({ filter, value = "", label, placeholder, suggestions }: Props): VNode {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return undefined;
    if (typed === value) return void setTyped(undefined);
    const timer = setTimeout(() => setFilters({ [filter]: typed }), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [typed, value]);
  return (
    <>
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        spellcheck={false}
        list={suggestions && `${filter}-suggestions`}
        value={typed ?? value}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {suggestions && (
        <datalist id={`${filter}-suggestions`}>
          {suggestions.map((text) => <option key={text} value={text} />)}
        </datalist>
      )}
    </>
  );
}
