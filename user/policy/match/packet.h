/* The fields of a parsed packet, for code that treats them all alike. */
#pragma once

#include "policy/value/limit.h"

/* Of any field but the two addresses. */
uint32_t packet_number(const struct lb_packet *packet, enum lb_field field);
void packet_set_number(struct lb_packet *packet, enum lb_field field, uint32_t number);
/* In bytes. */
size_t field_size(enum lb_field field);

/* What is known of LB_FIELD_SRC or LB_FIELD_DST: all of it, or as many bits as the key's src_length
 * or dst_length says if that is not zero, or no bit if the field is unread. */
struct prefix packet_address(const struct lb_packet *packet, enum lb_field field);

/* The same field at the other end: LB_FIELD_DST for LB_FIELD_SRC. Most are their own opposite. */
enum lb_field field_opposite(enum lb_field field);
/* Swaps the addresses and the ports, and leaves the direction. */
struct lb_packet packet_with_ends_swapped(const struct lb_packet *packet);
