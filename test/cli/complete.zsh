# Types $1 and Tab into an interactive zsh, and prints the line that results.
zmodload zsh/zpty
zpty shell ${SHELL:-zsh} -f -i
zpty -w shell 'autoload compinit; compinit -uD; source <(farspoke completion zsh)'
zpty -w shell 'show() { print -r "<""<$BUFFER>"">" }; zle -N show; bindkey "^B" show; print RE""ADY'
zpty -r shell output '*READY*'
zpty -wn shell "$1"$'\t\C-b'
zpty -r shell output '*<<*>>*'
print -r -- ${${output##*<<}%%>>*}
zpty -d shell
