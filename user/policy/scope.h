/* What a limit keeps one bucket for: "flow", "src/24,48+dport", "total". */
#pragma once

#include "policy/limit.h"
#include "util/text.h"

int scope_parse(const char *text, struct scope *scope);
/* The same for equal scopes, however they were spelled. */
struct phrase scope_text(const struct scope *scope);

static inline bool scope_has_address(const struct scope *scope)
{
	return scope->fields & (SCOPE_SRC | SCOPE_DST);
}
