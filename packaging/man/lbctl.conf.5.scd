lbctl.conf(5)

# NAME

lbctl.conf - the limits and exemptions of one interface

# SYNOPSIS

/etc/lbctl/_DEV_.conf

# DESCRIPTION

A policy file holds one command a line, as typed at the shell, without *--dev*
or *--netns*:

	*set-rate* _SCOPE_ _RATE_ [_MATCH_...] [_OPTION_...]++
*set-parent* _NAME_ _RATE_ [*--under* _PARENT_ [*--min* _RATE_]]++
*allow* _MATCH_...++
*set-list* _NAME_ _FILE_...++
*set-list* _NAME_ - [*--as-of* _DATE_] <<END

The path of a list is taken from the folder of the policy file. In the second
form the entries follow, one a line, up to a line END.
A leading *lbctl* is accepted, and a word that begins with # starts a comment. A
line that ends in a backslash goes on in the next.
*lbctl apply* and *lbctl attach --config* read such a file, and *lbctl show*
writes one. A file with a bad line changes nothing. Nor does one that has the
first comment that *show* prints and lacks the last, since it was cut short.

Limits stack: a packet must fit every limit that it matches. A packet that one
limit drops is charged to none of the others, and is counted once, by the limit
with the narrowest scope that refused it.

*allow* exempts traffic from all limits and bans. Unless a direction is given, it
exempts the replies too. Frames that are not IP, and on-link IPv6 neighbour discovery and MLD,
meet no limit but those that cover every frame: see SCOPES.

# SCOPES

The scope says what gets a bucket of its own.

*flow*
	Source, destination, protocol and both ports.

*src*, *dst*
	An IPv4 address, or an IPv6 /64.

*src/24,48*, *dst/32,128*
	A prefix: the IPv4 length, then the IPv6 length.

*src+dport*, *src/24,48+dst*
	Any mix of *src*, *dst*, *proto*, *sport* and *dport*.

*mac*, *mac+dport*
	A neighbour's Ethernet address: the source on ingress, and the destination
	on egress. It mixes with other fields, but not with both *src* and *dst*.

*dev*, *dev+src*, *dev+flow*
	An interface of a zone, alone or mixed with any of the above.

*total*
	All that matches, together.

A rate for *mac*, *dev* or *dev+mac* covers every frame, unless it is in packets
or has a match other than *--on*. ARP, LACP, neighbour discovery and the link's
other control frames are spared, up to 4000 bytes a second of each kind.

# RATES

Packets
	5/s, 5pps, 10kpps, 10k/s, 0.5/s, 600/min, 1/hour, 1/day

Bits, in powers of ten
	500kbit, 10mbit, 10Mbit/s, 1.5gbit

Bytes
	10MB/s (powers of ten), 10MiB/s, 10mbytes/second (powers of two)

Any period, from a microsecond to 366 days
	6/30s, 100/5min, 1TB/30d

Special
	0/s drops all that match, and *unlimited* only counts.

A number without a unit is refused. So are 10mbps and 10Mb/s, which are bits to
some tools and bytes to others.

Bytes are those of the frame, without its checksum. A GSO or GRO super-packet
counts as its segments. A _TIME_ takes ms, s, min, h or d, or several: 1h30m.

# MATCHES

All that are given must hold.

; make reference: match entries
*--proto* _PROTO_
	This protocol: *tcp*, *udp*, *icmp* (of both families), *icmpv6*, *sctp*,
	*gre*, *esp*, or a number.

*--not-proto* _PROTO_,...
	Every protocol that is not in the list.

*--syn*
	TCP SYN without ACK.

*--tcp-flags* _FLAGS_
	TCP with the named flags set, and those after *no-* clear: *syn,ack*,
	*rst*, *ack,no-syn*; *none* means that all eight are clear.

*--icmp-type* _TYPES_
	ICMP of these types, by name or number: *echo-request,13*.

*--fragments*
	Fragments after the first.

*--from* _PREFIX_,...
	A source address in any of the prefixes, which may be of both families, or
	ranges; or in one named list, as *@NAME*, with no prefixes beside it.

*--not-from* _PREFIX_,...
	Every packet that *--from* would not match.

*--to* _PREFIX_,...
	A destination address, given as for *--from*.

*--not-to* _PREFIX_,...
	Every packet that *--to* would not match.

*--sport* _PORTS_
	A source port in a list without spaces, such as *80,https,8000-8100*, with
	names from */etc/services*; TCP and UDP unless *--proto* says otherwise.

*--not-sport* _PORTS_
	Every packet that *--sport* would not match.

*--dport* _PORTS_
	A destination port, given as for *--sport*.

*--not-dport* _PORTS_
	Every packet that *--dport* would not match.

*--vlan* _ID_
	The outermost tag, 1 to 4094; it is refused where XDP cannot see a tag that
	the device strips.

*--dscp* _N_
	The DSCP: 0 to 63, *0x2e*, or one of *be*, *le*, *ef*, *va*, *cs0* to *cs7*
	and *af11* to *af43*.

*--length* _RANGES_
	The length of the IP packet with its header, such as *0-64,1400-1500*; of a
	super-packet, one segment's.

*--ttl* _RANGES_
	The TTL or hop limit.

*--mark* _N_[/_MASK_]
	The firewall mark, such as *7* or *0x10/0xf0*; it is refused in XDP, which
	runs before any mark is set.

*--on* _DEV_,...
	These interfaces of a zone, which need not have joined yet.

*--payload* [_OFFSET_:]_HEX_
	Up to 16 bytes at that place in the TCP or UDP payload, such as
	*ffffffff54* or *2:0100*; a packet that is too short does not match, and a
	super-packet goes by its first segment.

*--unsolicited*
	TCP or UDP that belongs to no connection of this host, or through it, and
	to no socket that listens; where lbctl cannot tell, it does not match.

; end of match entries
*--ingress*, *--egress*
	Packets that arrive, which is a limit's default, or that leave.

*--not-dport* 22 matches ICMP too. Later fragments match no limit that asks
for ports or *--syn*. The TCP flags are fin, syn, rst, psh, ack, urg, ece and
cwr; one that is not named may be set or clear. The name of an ICMP type stands
for its number in each family, and a number is taken as it is.

A field that cannot be read, as in a truncated packet, matches every limit and
no *allow*.

# OPTIONS OF A LIMIT

*--burst* _SIZE_
	The bucket's capacity: packets (10), bytes (64KB, 64KiB) or time at the
	rate (250ms), and 30 days at most. The default is 250ms, and at least 10
	packets or 15140 bytes.

*--name* _NAME_
	The default is made from the scope and the match, as in
	src:tcp:syn:dport=443. Setting a name again replaces that limit.

*--for* _PREFIX_,...
	Give a customer a rate and a burst of their own, within a limit that an
	earlier line set. The prefixes share one bucket, and the longest prefix
	wins. It applies to the scope's source, or else to its destination. If the
	scope has *dev*, it takes the names of interfaces in place of prefixes, or
	else if it has *mac*, Ethernet addresses such as 02:00:5e:10:00:01.

*--each*
	With *--for*, give each key of the scope, such as each address, a bucket of
	its own at the customer's rate.

*--label* _TEXT_
	With *--for*, count the customer's packets and bytes under this name, for
	*lbctl usage*. It is up to 64 bytes of UTF-8. Commands find the customer by
	it.

*--dry-run*
	Count what would be dropped, and pass everything.

*--expire* _TIME_, *--until* _DATE_
	Lapse after a time, or at a moment such as 2030-01-31T18:00:00Z. In a file
	use *--until*, since *--expire* starts afresh each time that it is read.
	With *--for*, the line is a boost: the customer has its rate until then, and
	afterwards the rate that they had before.

*--ban* _TIME_
	Once a bucket overflows, drop all that would go into it for this long, up to
	30 days. If the limit matches only SYNs, the source must first prove its
	address, as under *--drop fair*. Otherwise forged sources can get others
	banned.

*--count-dropped*
	Charge the limit also for packets that other limits drop. So a hard limit
	with *--ban* can stand behind a soft one.

*--delay*
	Queue packets, and send them evenly spaced. It needs *lbctl attach --shape*.

*--drop* tail|fair|early
	What to drop. *tail*, the default, drops what does not fit.

	*fair* drops from the heaviest sources of a shared bucket first, and then from
	new sources that look like a flood. On ingress it asks the senders of SYNs
	and DNS queries to prove their address, and those that do go first.

	*early* slows senders before the bucket is full, by an ECN mark or an
	occasional drop. With *--delay*, the flows of a bucket also share it
	equally, so a ping or a call does not wait behind downloads.

*--overhead* _BYTES_
	Charge so many more bytes for each frame, from -256 to 256. The frame
	already includes its Ethernet header of 14 bytes.

*--min-frame* _BYTES_
	Charge each frame at least this much, the overhead included; 256 at most.

*--shared* _POOL_
	Share a *total* limit among the hosts that run *lbctl sync*.

# PARENTS

A parent is a link or a site whose rate its children share. A child is a
customer, each bucket of a limit, or another parent. When the children want more
than the parent has, all their rates shrink by one factor. What one child leaves,
the others can use, each up to its own rate.

*set-parent* must come before the lines that name that parent. Its children have
one direction, and the same unit as it has: packets or bytes.

*--under* _PARENT_
	Share that parent's rate. A customer without it has the limit's parent.

*--min* _RATE_
	Do not shrink below this rate. Minimums that add up to more than the parent
	shrink together, and draw a warning.

A limit with *--dry-run*, *--shared*, *--ban* or *--count-dropped* cannot have a
parent.

# LIMITS

An interface or a zone holds:

- 64 limits, of which 4 in each direction may have parents
- 1000000 prefixes of *--for* and of allows that name only a prefix; one with a
  parent, a minimum, a label or an expiry counts as 2 to 4
- 64 other allows
- 32 lists, and 1000000 entries in lists and bans together
- 4096 parents, 8 deep
- 100000 labels

A match holds 64 prefixes and interfaces, and 1000 characters. A file holds
1 GiB, and 8 KiB a line.

# EXAMPLES

A web server:

```
allow --proto tcp --dport 22
set-rate src 20/s --burst 100 --syn --dport 443 --drop fair
set-rate src/24,48 200/s --syn --dport 443 --drop fair
set-rate total 5000/s --syn --dport 443 --drop fair
```

Customers' download plans, on the interface that faces them. They share one link:

```
set-parent uplink 950mbit
set-rate dst 10mbit --egress --under uplink
set-rate dst 50mbit --egress --for 198.51.100.7,2001:db8:7::/48 --label c1042
set-rate dst 20mbit --egress --for 203.0.113.0/24 --each --min 2mbit
```

# SEE ALSO

*lbctl*(8)
