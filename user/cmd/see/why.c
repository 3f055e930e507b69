#include "cmd/common/command.h"
#include "policy/value/address_text.h"
#include "report/why.h"
#include "state/change.h"
#include "state/maps/bans.h"
#include "state/observe.h"

/* The lock is let go before anything is printed, so that a slow reader holds up no change. */
static int inquire(struct attachment *attachment, const struct prefix *address,
		   json_object **document)
{
	AUTO_SNAPSHOT struct snapshot snapshot = {0};
	AUTO_CHANGE struct change *change = NULL;
	AUTO_GROWING struct bans bans = {0};
	struct lb_holders holders;
	struct fair_sources sources = {.hashing = &attachment->config.hashing};
	struct table_view table;

	TRY(change_begin(attachment, &change));
	TRY(observe_snapshot(attachment, false, &snapshot));
	TRY(live_bans_read(&attachment->maps, address, snapshot.now, &bans, &holders));
	TRY(maps_table(&attachment->maps, true, &table));
	TRY(MAPS_MAP(&attachment->maps, MAP_SOURCES, &sources.sets));
	for (size_t i = 0; i < snapshot.warning_count; i++)
		complain("warning: %s", snapshot.warnings[i]);
	return why_document(&(struct inquiry){*address, &snapshot, change->policy,
					      &change->lists.stored, &bans, &holders, &table,
					      &sources},
			    document);
}

static int run(const struct args *args)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_JSON json_object *document = NULL;
	struct prefix address;

	TRY(prefix_parse("why", args->words[0], &address));
	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(inquire(attachment, &address, &document));
	(args->value[OPT_JSON] ? json_print : why_print)(document, stdout);
	return 0;
}

const struct command command_why = {
	.name = "why",
	.summary = "say which allows, bans, lists and limits apply to an address",
	.usage = "ADDRESS [--json]",
	.example = "lbctl why 198.51.100.7",
	.options = OPTION(JSON) | OPTION(DEV),
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
