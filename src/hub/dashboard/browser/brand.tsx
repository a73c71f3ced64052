import type { VNode } from "preact";

export function Brand(): VNode {
  return (
    <a class="brand" href="#/clusters">
      <img src={import.meta.resolve("./icon.svg")} alt="" width={24} height={24} />Farspoke
    </a>
  );
}
