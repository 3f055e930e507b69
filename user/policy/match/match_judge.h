/*
 * Whether a match accepts a packet. This is the one definition of what a match means: the compiler
 * fills the datapath's tables by asking match_judge_field() about each value.
 *
 * The packet may be known only in part. The fields in packet->unread are unknown, and an address is
 * known only as far as packet_address() says. A limit takes the packets that are not MATCH_NO, and
 * an allow only those that are MATCH_YES.
 */
#pragma once

#include "policy/match/match_table.h"
#include "policy/match/packet.h"

/* For a limit or a filter. A packet in the other direction is MATCH_NO. */
enum match_answer match_judge(const struct match *match, const struct lb_packet *packet);
/* An allow without a direction takes the replies too. */
enum match_answer match_judge_allow(const struct match *match, const struct lb_packet *packet);

/* The set of fields that it tests, with those that it implies: a port needs TCP or UDP. */
uint32_t match_tested_fields(const struct match *match);
/* Looks at one field alone, and takes it as read. */
enum match_answer match_judge_field(const struct match *match, enum lb_field field,
				    const struct lb_packet *packet);
/* Whether its tests of ports apply to this protocol. */
bool match_sees_ports(const struct match *match, uint8_t proto);
