lbctl(8)

# NAME

lbctl - limit the rate of packets, with a leaky bucket for each flow

# SYNOPSIS

*lbctl* _COMMAND_ [_ARGUMENT_...] [_OPTION_...]

# DESCRIPTION

*lbctl* hooks a network interface with XDP and TC, and gives each flow, address
or prefix a bucket. A bucket has a _rate_, at which it leaks, and a _burst_,
which is its capacity. It starts empty. A packet that fits is poured in and goes
on. One that does not is dropped, and adds nothing.

The limits live in the kernel, and *save* keeps them for the next boot. No
process has to run. Linux 6.1 or later is needed.

*attach*, *detach*, *save* and *upgrade* need root. The other commands are open to root and to the
interface's owner and group. *simulate*, *top --pcap*, *apply --check*, *help* and
*version* are open to everyone.

A change that would leave the policy as it is says "unchanged".

*lbctl.conf*(5) describes scopes, rates, matches and the options of a limit.

# COMMANDS

## attach DEV...

Hooks both directions of an interface, and limits nothing until a rate is set.
Attaching again upgrades the program and repairs what others removed, with no
unlimited moment. It keeps the policy, the levels, the counters and every option
that is left out.

*--zone* _NAME_
	Put the interfaces in a zone, which is made if it is not there. A zone has
	one policy, one table and one set of counters, and holds 10000 interfaces.
	*--mode* is then for the interfaces that are named, and the other options
	are for the whole zone. Without _DEV_, it makes an empty zone or renews the
	hooks of all members, and *--mode* is for those that join later.

*--mode* auto|xdp|xdp-generic|tc
	The ingress hook. *auto*, the default, takes native XDP where it works and
	harms nothing. Elsewhere, as on a veth, it takes TC and says why.
	*xdp-generic* counts a GRO super-packet as one packet. Egress is always TC.

*--flows* _N_
	How many buckets the table holds: 262144 by default, 16M at most. Another
	size keeps the policy, the counters, and as many buckets as fit.

*--owner* _USER_, *--group* _GROUP_
	Who may manage the interface without root, by name or number. The default
	is the user who ran *sudo*(8).

*--config* _FILE_ [*--force*]
	Replace the policy with that of a file. Where there is a policy, an empty file
	or one that removes most customers needs *--force*, as for *apply*.

*--saved*
	Start as the systemd units do, from the state in /var/lib/lbctl and the file
	/etc/lbctl/_DEV_.conf. The file wins if it was edited since it was last
	loaded or saved. A bad file, list or option gives way to the last good one,
	and *stats* warns. An option that the last *--saved* had, and this one
	lacks, goes back to its default.

*--shape*
	Set up what *--delay* needs: fq on the interface, and an ifb device for
	ingress, which moves to TC. A qdisc that you configured is never replaced.

*--queue* _PACKETS_, *--horizon* _TIME_
	How many packets those queues hold (500000), and for how long (60s).

## detach DEV...

Removes all that *attach* set up, with the policy and the counters, whichever
version made it. Other programs and qdiscs stay. It also forgets a deleted
interface of that name. If _DEV_ is a member of a zone, it leaves the zone, and its
own rates stay for the next member of that name.
Usage that has not been read stays on disk, for *usage* or the next *attach*.

*--keep*
	Store the whole state under /var/lib/lbctl. The next *attach* of that name takes it up.

*--force*
	Detach even if the disk cannot take what is to be kept.

*--if-exists*
	Pass over what is not attached, and do not fail on it.

*--zone* _NAME_
	Detach a zone with all its members.

*--all*
	Detach every interface and zone of this network namespace.

*--gone*
	Forget every deleted interface, and free the memory that it holds.

## upgrade

Attaches every attached interface again, with this version's programs. Run it
after installing a new version; the Debian package does so by itself.

## protect

Looks at the host's listening sockets and at its traffic, and then sets limits
against floods of SYNs, of unsolicited packets, of reflected answers, of ICMP, and
on each UDP service. It prints each with its reason. Their names begin with
protect-, and running it again replaces only those.

*--learn* _TIME_
	How long to watch the traffic; 30s by default.

*--print*
	Print the limits as a policy file, and change nothing.

## set-rate SCOPE RATE [MATCH...] [OPTION...]

Adds a limit, or replaces the one of that name, and prints it as understood. The
change holds from the next packet. See *lbctl.conf*(5).

With *--for*, or with *--label* alone, it changes a customer within the limit.
The burst, parent, minimum, label and *--each* that are left out stay as they
are, and the replaced line is printed. A rate of 0/s ends the customer's boost.

*--replace*
	Keep none of those, as a line in a file does.

*--force*
	Let *--for* name only a part of a customer, or give a label a further line.
	Let a blocked list cut off the default gateway, or all of IPv4 or IPv6.

## unset-rate NAME

Removes a limit.

*--for* _PREFIX_,...
	Remove only these prefixes' own rates from it, and their boosts.

*--label* _LABEL_
	Remove only the customer with this label, and their boosts.

*--boost*
	With *--for* or *--label*, end only the boosts, and keep the lasting
	rates.

*--if-exists*
	Pass over what is not there, and do not refuse it.

## set-parent NAME RATE

Adds a parent, or replaces the one of that name. A parent is a link or a site
whose rate its children share. See *lbctl.conf*(5).

*--under* _PARENT_
	Make it a child of another parent.

*--min* _RATE_
	The least that the other parent leaves it.

## unset-parent NAME

Removes a parent. One that still has children is refused.

*--if-exists*
	Succeed if there is no such parent.

## allow MATCH...

Exempts traffic from all limits and bans. See *lbctl.conf*(5).

## unallow MATCH...

Removes an exemption, given as it was allowed.

*--if-exists*
	Pass over what is not there, and do not refuse it.

*--force*
	Go ahead although a blocked list would then cut off the default gateway, or
	all of IPv4 or IPv6.

## show

Prints the policy and its lists as a file that *apply* reads. Its first and last
lines are marks, by which *apply* knows a file that was cut short.

## apply FILE...|-

Replaces the whole policy, all or nothing. Several files are read as one, in the
order given. The first 20 bad lines are reported, and the rest are counted.
Limits that keep their names keep their levels and counters.

*--diff*
	Print the lines of *show* that would go and come, and change nothing.

*--check*
	Only check the file. With *--dev*, also check that the interface can
	enforce it.

*--force*
	Take a file that is empty, or that removes more than half of 100 or more
	customers, or that blocks a list which covers the gateway. Without it, such
	a file is refused.

## save

Writes the policy to /etc/lbctl/_DEV_.conf, and stores the state, with its bans
and counters, under /var/lib/lbctl. The unit *lbctl@*_DEV_ loads both at boot. Without
*--dev* it saves every interface and zone. A file that somebody else wrote is
left alone if it has this policy, and is otherwise kept as _DEV_.conf.1, or .2,
and so on. With *--netns* _NAME_ the file goes to /etc/netns/_NAME_/lbctl.

*--state*
	Store only the state.

*--refresh*
	The same, but only for interfaces that have a stored state already.

## ban PREFIX...

Drops all that arrives from these prefixes, until *unban* lifts the ban. An
*allow* wins over a ban, and *apply* leaves bans alone. A ban on the client of
this SSH connection is refused.

*--expire* _TIME_, *--until* _DATE_
	Lapse in the kernel after a time, or at a moment. Banning a prefix again
	gives it the new time.

*--by* _NAME_
	Who holds the ban. An address is banned while any holder's ban lasts.

*--force*
	Ban even the default gateway, or all of IPv4 or IPv6. DHCP and neighbour
	discovery pass in any case.

## unban PREFIX|MAC...

Lifts the bans on these prefixes and on parts of them. It also lifts the bans
that limits put on buckets which hold these addresses, and empties the buckets.

*--all*
	Lift every ban of both kinds.

*--by* _NAME_
	Lift only the bans of this holder.

*--if-exists*
	Pass over what is not banned, and do not refuse it.

## bans

Shows the bans of both kinds, each with its cause and the time left.

## set-list NAME FILE...|-

Loads a named list of addresses, or replaces it with no gap. A limit or an allow
uses it as *--from* @_NAME_. Each line has an address, a prefix or a range
_A_-_B_, and # and ; begin comments. It also reads start and end columns, CSV,
JSON lines and *ipset save*, plain or compressed with gzip or zstd. A line that is
bad or unclear, or an empty file, keeps the old list. *apply* leaves alone the
lists that its file does not load.

*--force*
	Load a blocked list even if it covers the default gateway, or all of IPv4 or
	IPv6.

*--as-of* _DATE_
	The entries are a copy from that moment, as *show* prints them. A list that
	was loaded later stays as it is.

## unset-list NAME

Removes a named list. A policy that still names it sees it as empty.

*--if-exists*
	Succeed if there is no such list.

## lists [NAME]

Shows the named lists, or prints the addresses of one.

## stats

Shows what is really attached, the use of the table, what each limit passed and
dropped, and the tree of parents.

*--check*
	Exit with 1 if there is any warning, or if a shared limit holds no lease or
	has another rate on other hosts.

*--reset*
	Show the counters, and start them again from zero.

*--watch*
	Keep updating: a live view on a terminal, a record an interval in a pipe.

*--interval* _TIME_, *--count* _N_
	With *--watch*, how often, and how many times.

## top [MATCH...]

Shows what is arriving now, before anything is dropped. It needs no limit. If one
kind of packet is most of the traffic, it prints a dry run that matches it. It
takes *--watch*, *--interval* and *--count* as *stats* does.

*--by* _FIELD_,...
	Any of src, dst, proto, sport, dport, length, ttl and tcp-flags. The first
	two take prefix lengths, as in src/24,48.

*--time* _TIME_
	How long to listen; 1s by default.

*--top* _N_|all
	How many rows to show.

*--pcap* _FILE_|-
	Read a capture, and not the interface.

## why ADDRESS|MAC|LABEL|DEV

Says which allows, bans, lists and limits apply to an IP address, an Ethernet
address, a customer or an interface, and how full their buckets are.

## flows [MATCH...]

Shows who is in the table: bans first, then those that dropped most, then the
fullest buckets. It takes *--watch*, *--interval* and *--count* as *stats* does.

*--top* _N_|all
	How many to show.

*--name* _LIMIT_
	Show only that limit's.

## monitor [MATCH...]

Shows a sample of the dropped packets, each with its limit and the reason.

*--write* _FILE_|-
	Save them as a capture.

*--count* _N_
	Stop after so many.

*--name* _LIMIT_
	Show only that limit's.

## events

Prints a line for each ban, each change of policy, each surge of packets, and each
limit that starts or stops dropping, until it is stopped. If it falls behind, a
line says how many events it lost.

*--interval* _TIME_
	A limit is calm again after so long without a drop, and a surge is over; 10s
	by default.

*--write* _FOLDER_
	Keep a capture of each surge there, and remove all but the latest 100.

*--count* _N_
	Stop after so many.

## usage [LABEL]

Shows the packets and bytes that each customer with a *--label* has passed and
dropped since the last reading, or only the customers with _LABEL_.

*--reset*
	Close a reading of all customers, and print it with its serial and times.
	Each byte is in exactly one reading. One that was not printed whole is
	printed again by the next *--reset*, with the same serial and figures, so
	bill each serial once. It takes no _LABEL_.

*--csv*
	Print CSV. A label that a spreadsheet might take for a formula, a number or
	a date gets an apostrophe in front.

## metrics

Prints the counters in Prometheus's text format.

*--listen* [_ADDR_:]_PORT_
	Serve them at /metrics, with no password and no TLS, on loopback unless an
	address is given.

*--customers*
	Add the counters of each customer with a *--label*. *usage --reset* does not
	restart these.

## simulate (SCOPE RATE [OPTION...] | --config FILE)

Runs a limit or a policy file over some traffic, with the limiter's own code,
and prints what each interval would send and drop. It takes the options of
*set-rate*, and *--flows*, *--interval* and *--top*.

*--arrivals* _N_,_N_,...
	One flow, whose packets come together at the start of each second.

*--size* _BYTES_
	The size of those packets; 64 by default.

*--pcap* _FILE_|-
	Replay a pcap or pcapng capture, which may be compressed with gzip or zstd.

*--local* _PREFIX_,...
	Captured packets from these addresses are egress, and the rest ingress.

*--mtu* _BYTES_
	Count longer captured packets as their segments.

*--suggest*
	Find the smallest burst, and the smallest rate, that drop nothing.

*--svg* _FILE_
	Draw the result.

## sync

Shares the limits that have *--shared* with other hosts, until it is stopped.

*--redis* _URL_
	redis://[USER@]HOST[:PORT][/DATABASE] or unix://[USER@]/PATH.

*--node* _NAME_
	This host's name in the fleet.

*--password-file* _FILE_
	Read the Redis password from this file.

## help [COMMAND]

Lists the commands, or explains one.

## version

Shows the version.

# OPTIONS

*--dev* _DEV_
	The interface. It is optional when one is attached. With several, *stats*,
	*flows*, *bans*, *usage*, *monitor*, *events*, *metrics*, *save* and *sync*
	cover them all. Other commands that work on an interface need this option,
	and so does *--reset*.

*--netns* _NAME_
	Work in this network namespace, as *ip -n* does.

*--json*
	Print JSON. Commands that write say in it whether anything changed. Keys
	are never renamed or removed. *upgrade*, *sync* and *help* have no JSON.

*--no-ssh-guard*
	A change that would limit the SSH connection that it is typed over adds an
	*allow* for that connection, and says so. This declines it.

*--verbose*
	Show libbpf's and libxdp's own logs.

*--help*, *--version*
	The same as the commands of those names.

# SYSTEMD UNITS

All are installed disabled.

*lbctl@*_DEV_*.service*
	Runs *attach --saved* whenever the interface appears, and hands it to the
	group *lbctl*. Reloading applies /etc/lbctl/DEV.conf. Stopping stores the
	state and detaches. /etc/default/lbctl@DEV may set *LBCTL_OPTIONS* and
	*LBCTL_GROUP*. Pass a name that has a dash through *systemd-escape*(1).
	At boot it runs before the network starts. For that, *lbctl-wait.service*
	waits up to 30 s for udev to report the cards.

*lbctl-zone@*_NAME_*.service*
	The same for a zone, with /etc/lbctl/_NAME_.conf and
	/etc/default/lbctl@_NAME_. While it runs, an interface joins the zone if a
	udev rule sets its *LBCTL_ZONE* to _NAME_.

*lbctl-save.timer*, *lbctl-save.path*
	Run *save --refresh* every 50 s, and when an owner's *usage --reset* asks
	for it. *lbctl@* and *lbctl-zone@* start them.

*lbctl-list@*_NAME_*.timer*
	Runs *lbctl-fetch-list*(8) every 12 hours. /etc/lbctl/lists/_NAME_.conf sets
	*LBCTL_URLS*, and may set *LBCTL_OPTIONS*.

*lbctl-events.service*
	Sends *events* to the journal. /etc/default/lbctl-events may set
	*LBCTL_OPTIONS*.

*lbctl-metrics.service*
	Serves the metrics on loopback port 9762, or where *LBCTL_LISTEN* in
	/etc/default/lbctl-metrics says.

*lbctl-sync.service*
	Runs *sync*. /etc/default/lbctl-sync sets *LBCTL_REDIS* to the URL, and may
	set *LBCTL_REDIS_PASSWORD* and *LBCTL_OPTIONS*.

# CNI PLUGIN

Run with no arguments and with *CNI_COMMAND* set, lbctl is a chained CNI plugin
of type *lbctl*. It puts the host's end of a container's veth in a zone, with
the rates of the *bandwidth* capability and of the keys below. In them, ingress
is what the container receives. Each *ingress* key has an *egress* twin, and
each *Rate* a *Burst*. containers.md in the manual has an example.

*ingressRate*
	Bits a second, as a number. It overrides the capability.

*ingressPacketRate*, *ingressFlowRate*, *ingressConnectionRate*
	A _RATE_ for all packets, for each flow, and for new TCP connections.

*zone*
	The zone's name. The default is *containers*.

# ENVIRONMENT

*SUDO_UID*
	The default owner.

*SSH_CONNECTION*
	The connection that the SSH guard protects.

*LBCTL_REDIS_PASSWORD*
	The Redis password, if there is no *--password-file*.

*NO_COLOR*
	Turns colour off.

# FILES

/etc/lbctl/_DEV_.conf
	The saved policy of an interface or a zone.

/var/lib/lbctl/_DEV_/
	Its stored state.

/run/lbctl-save/
	The FIFOs by which owners ask for a save.

/run/lbctl/
	The locks, and a BPF file system with each interface's maps.

/sys/fs/bpf/xdp/
	The pins of libxdp's dispatcher. Leave them in place.

/sys/fs/bpf/lbctl, /sys/fs/bpf/lbctl-ingress-_ID_, /sys/fs/bpf/lbctl-egress-_ID_
	Pins that were made under a container runtime, and those of tcx links. Leave
	them in place.

# EXIT STATUS

0 when done, 1 after a failure, 2 for wrong usage or input.

# EXAMPLES

Give each flow five packets a second, and look at the result:

```
sudo lbctl attach eth0
lbctl set-rate flow 5/s
lbctl stats
lbctl flows --top 10
```

Try a limit on new connections that lapses by itself:

```
lbctl set-rate src 20/s --syn --dport 443 --expire 10min --name trial
lbctl unset-rate trial
```

Save the policy, and bring it back on a larger table:

```
lbctl show > eth0.conf
lbctl apply --check eth0.conf
sudo lbctl attach eth0 --flows 1000000 --config eth0.conf
sudo lbctl detach eth0
```

See what a burst of 10 would drop:

```
lbctl simulate flow 5/s --burst 10 --arrivals 10,5,20,3,15,8,25,12
```

# SEE ALSO

*lbctl.conf*(5), *tc*(8), *tc-fq*(8), *xdp-loader*(8)

The manual is in share/doc/lbctl/, under /usr or /usr/local.
