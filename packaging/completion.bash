# shellcheck shell=bash
# Completion for lbctl. Commands and options come from its own help.

# Offers the lines of standard input that continue the word. Unlike compgen -W it expands nothing,
# which matters because an interface's owner chooses the names that root's shell sees here.
_lbctl_offer() {
	local line typed=${cur//\\/} kept=
	[[ $cur =~ ^(.*[:=]) && $COMP_WORDBREAKS == *"${BASH_REMATCH[1]: -1}"* ]] &&
		kept=${BASH_REMATCH[1]}
	while IFS= read -r line; do
		[[ $line == "$typed"* ]] && printf -v line %q "${line#"$kept"}" && COMPREPLY+=("$line")
	done
}

_lbctl_words() {
	_lbctl_offer < <(printf '%s\n' "$@")
}

_lbctl_commands() {
	_lbctl_offer < <("$lbctl" help | sed -n '/^Example:/q; s/^  \([a-z][a-z-]*\) .*/\1/p')
}

_lbctl_interfaces() {
	_lbctl_offer < <(ip ${netns:+-n "$netns"} -brief link 2>/dev/null | sed 's/[@ ].*//')
}

_lbctl_zones() {
	_lbctl_offer < <("$lbctl" stats --json ${netns:+--netns "$netns"} 2>/dev/null |
		grep -o '{"name":"[^"]*","members"' | cut -d'"' -f4)
}

_lbctl_limits() {
	_lbctl_offer < <("$lbctl" metrics ${dev:+--dev "$dev"} ${netns:+--netns "$netns"} 2>/dev/null |
		sed -n 's/^lbctl_packets_total{.*limit="\([^"]*\)".*/\1/p' | sort -u)
}

_lbctl_labels() {
	_lbctl_offer < <("$lbctl" metrics --customers ${dev:+--dev "$dev"} ${netns:+--netns "$netns"} 2>/dev/null |
		sed -n 's/^lbctl_customer_bytes_total{.*,label="\(.*\)",verdict="passed"}.*/\1/p' |
		sed 's/\\\(.\)/\1/g' | sort -u)
}

# Offers the names that a command's JSON has in one of its lists, whose elements begin with "name".
_lbctl_names() {
	_lbctl_offer < <("$lbctl" "$1" --json ${dev:+--dev "$dev"} ${netns:+--netns "$netns"} 2>/dev/null |
		grep -o "\"$2\":\[[^]]*" | grep -o '{"name":"[^"]*' | cut -d'"' -f4)
}

_lbctl_value() {
	case $1 in
	--by) [[ ${plain[0]} != top ]] || _lbctl_words src dst proto sport dport length ttl tcp-flags ;;
	--config | --pcap | --svg | --write | --password-file) _filedir ;;
	--dev)
		_lbctl_interfaces
		_lbctl_zones
		;;
	--drop) _lbctl_words tail fair early ;;
	--group) _lbctl_offer < <(compgen -g) ;;
	--icmp-type) _lbctl_words echo-request echo-reply destination-unreachable time-exceeded ;;
	--label) _lbctl_labels ;;
	--mode) _lbctl_words auto xdp xdp-generic tc ;;
	--name) _lbctl_limits ;;
	--netns) _lbctl_offer < <(ls /run/netns 2>/dev/null) ;;
	--on) _lbctl_interfaces ;;
	--owner) _lbctl_offer < <(compgen -u) ;;
	--proto | --not-proto) _lbctl_words tcp udp icmp ;;
	--tcp-flags) _lbctl_words syn syn,ack ack,no-syn rst fin none ;;
	--under) _lbctl_names stats parents ;;
	--zone) _lbctl_zones ;;
	esac
}

_lbctl_first_argument() {
	case $1 in
	help) _lbctl_commands ;;
	lists | set-list | unset-list) _lbctl_names lists lists ;;
	set-parent | unset-parent) _lbctl_names stats parents ;;
	set-rate | simulate) _lbctl_words flow src dst total proto sport dport mac dev ;;
	unset-rate) _lbctl_limits ;;
	usage) _lbctl_labels ;;
	why)
		_lbctl_labels
		_lbctl_interfaces
		;;
	*) return 1 ;;
	esac
}

_lbctl() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split lbctl=${1/#\~/$HOME} dev netns at plain=()
	local flags=" --count-dropped --dry-run --each --egress --ingress --delay --shape --suggest
		--keep --print --refresh --replace --saved --state --all --boost --gone --check --csv --customers --diff --force --if-exists --no-ssh-guard --watch --reset --json --verbose --help --version "
	# make reference: match flags
	flags+="--syn --fragments --unsolicited "
	# end of match flags
	_init_completion -s -n : || return

	for ((at = 1; at < cword; at++)); do
		case ${words[at]} in
		--dev) dev=${words[++at]} ;;
		--netns) netns=${words[++at]} ;;
		--dev=*) dev=${words[at]#*=} ;;
		--netns=*) netns=${words[at]#*=} ;;
		--*=*) ;;
		--*) [[ $flags == *[[:space:]]"${words[at]}"[[:space:]]* ]] || ((++at)) ;;
		*) plain+=("${words[at]}") ;;
		esac
	done

	if $split || ((at > cword)); then
		_lbctl_value "$prev"
	elif [[ $cur != -* && ${#plain[@]} == 0 ]]; then
		_lbctl_commands
	elif [[ $cur != -* && ${plain[*]} =~ ^(apply|set-list\ ) ]]; then
		_filedir
	elif [[ $cur != -* && ${plain[0]} =~ ^(attach|detach)$ ]]; then
		_lbctl_interfaces
	elif [[ $cur == -* || ${#plain[@]} != 1 ]] || ! _lbctl_first_argument "${plain[0]}"; then
		_lbctl_offer < <("$lbctl" help "${plain[@]:0:1}" 2>/dev/null |
			sed -n 's/^  \(--[a-z-]*\) .*/\1/p')
	fi
}

complete -F _lbctl lbctl
