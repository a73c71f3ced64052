import { Argument, Command } from "@commander-js/extra-typings";
import { type AnyCommand, command } from "../frame/command.ts";
import { complete } from "../frame/completion.ts";
import { oneLine, print, stdout } from "../frame/terminal.ts";

// Each script asks `farspoke __complete`, which prints "WORD<tab>DESCRIPTION" lines, or ":paths".
const SCRIPTS = {
  bash: String.raw`_farspoke() {
  local word rest
  COMPREPLY=()
  while IFS=$'\t' read -r word rest; do
    if [[ $word == :paths ]]; then compopt -o default 2>/dev/null; else COMPREPLY+=("$word"); fi
  done < <(farspoke __complete -- "${"$"}{COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -F _farspoke farspoke`,
  zsh: String.raw`#compdef farspoke
_farspoke() {
  local -a found
  found=(${"$"}{(f)"$(farspoke __complete -- "${"$"}{(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $found[1] == :paths ]]; then _files; return; fi
  found=("${"$"}{(@)found/$'\t'/:}")
  _describe farspoke found
}
if [[ $funcstack[1] == _farspoke ]]; then _farspoke "$@"; else compdef _farspoke farspoke; fi`,
  fish: String.raw`function __farspoke_complete
  set -l word (commandline -ct)
  set -l found (farspoke __complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
  if test "$found[1]" = :paths
    __fish_complete_path "$word"
  else
    string join -- \n $found
  end
end
complete -c farspoke -f -a '(__farspoke_complete)'`,
};

export function completionCommand(): AnyCommand {
  return command(
    "completion",
    "Print a shell's completion script. It completes commands, flags, and the names of clusters and Placements.",
    {
      "Bash: add to ~/.bashrc": "source <(farspoke completion bash)",
      "Zsh: add to ~/.zshrc, after compinit": "source <(farspoke completion zsh)",
      "Fish": "farspoke completion fish > ~/.config/fish/completions/farspoke.fish",
    },
  )
    .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"] as const))
    .action((shell) => stdout.write(`${SCRIPTS[shell]}\n`));
}

/** The hidden command behind the scripts. */
export function completeWordsCommand(): AnyCommand {
  return new Command("__complete").argument("[words...]").action(async (words, _options, self) => {
    const found = await complete(self.parent!, words, async (...question) => {
      const { hubNames } = await import("../fleet/names.ts");
      return hubNames(...question);
    });
    if (found === "paths") return print(":paths");
    for (const { word, description } of found) print(description ? `${word}\t${oneLine(description)}` : word);
  });
}
