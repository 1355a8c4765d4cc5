# SPDX-License-Identifier: MIT
# Completion for sharc(1), from what the program itself lists.

_sharc() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choice earlier

	COMPREPLY=()
	while IFS= read -r choice; do
		# The words are as typed, with their backslashes.
		printf -v choice %q "$choice"
		# A command takes one heap.
		for earlier in "${COMP_WORDS[@]:2:COMP_CWORD > 2 ? COMP_CWORD - 2 : 0}"; do
			[[ $word = -* || $earlier != "$choice" ]] || { COMPREPLY=() && return; }
		done
		[[ $choice != "$word"* ]] || COMPREPLY+=("$choice")
	done < <(
		if ((COMP_CWORD == 1)); then
			"$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
		elif [[ $word = -* ]]; then
			"$1" "$command" --help | grep -o -e '--[a-z]\+'
		elif "$1" --help | grep -q "^  $command .*HEAP"; then
			"$1" ls --json | sed -n 's/^ *"name": "\(.*\)",$/\1/p'
		fi 2>/dev/null
	)
}

complete -o default -F _sharc sharc
