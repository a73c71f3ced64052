/** Orders by UTF-16 units: alike on every machine, and without the megabyte of tables that a locale loads. */
export function byText<T>(textOf: (item: T) => string): (a: T, b: T) => number {
  return (a, b) => {
    const first = textOf(a);
    const second = textOf(b);
    return first < second ? -1 : Number(first > second);
  };
}
