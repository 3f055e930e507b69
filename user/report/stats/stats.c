#include "report/stats/stats.h"

#include "policy/match/match.h"
#include "policy/value/units.h"
#include "report/format/human.h"
#include "report/stats/counters.h"
#include "report/stats/limits.h"

#include <string.h>

#define TABLE_BAR_CELLS 10
#define MEMBERS_SHOWN 4

static const char *const hook_words[] = {
	[HOOK_MISSING] = "missing",
	[HOOK_ATTACHED] = "attached",
	[HOOK_UNVERIFIED] = "unverified",
};

static struct phrase hook_text(enum hook_state state, enum lb_mode mode)
{
	if (state == HOOK_MISSING)
		return phrase_of("not attached");
	return phrase_of("on %s%s", mode_name(mode),
			 state == HOOK_UNVERIFIED ? " (unverified)" : "");
}

static void print_table_use(const struct snapshot *snapshot, bool with_bar, FILE *out)
{
	double use = (double)snapshot->active / MAX(snapshot->flows, 1);

	fputs("table: ", out);
	if (with_bar)
		fprintf(out, "%s ", bar_fill(use < 0.005 ? 0 : use, TABLE_BAR_CELLS).text);
	/* The table has more slots than its stated size, so it can hold more flows than that. */
	if (snapshot->active > snapshot->flows)
		fprintf(out, "%ju flows, more than the %u that it is sized for",
			(uintmax_t)snapshot->active, snapshot->flows);
	else
		fprintf(out, "%ju of %u flows (%.0f%%)", (uintmax_t)snapshot->active,
			snapshot->flows, 100 * use);
	FOR_EACH_COUNTER_OF(row, TOPIC_TABLE)
		if (row->title)
			fprintf(out, ", %ju %s", (uintmax_t)counter_value(row, &snapshot->counters),
				row->title);
	fputc('\n', out);
}

static void print_special_packets(const struct snapshot *snapshot, FILE *out)
{
	const bool shows_zero[TOPICS] = {[TOPIC_ALLOW] = snapshot->allow_count > 0,
					 [TOPIC_MANUAL_BAN] = snapshot->manual_bans > 0};
	size_t shown = 0;

	for (enum counter_topic topic = TOPIC_TABLE + 1; topic < TOPICS; topic++)
		FOR_EACH_COUNTER_OF(row, topic) {
			uintmax_t packets = counter_value(row, &snapshot->counters);

			if (row->title && (packets || shows_zero[topic]))
				fprintf(out, "%s%ju %s", shown++ ? ", " : "packets: ", packets,
					row->title);
		}
	if (shown)
		fputc('\n', out);
}

static void print_shaping(const struct shaping_snapshot *shaping, FILE *out)
{
	for (enum lb_direction way = 0; way < LB_DIRECTIONS; way++) {
		fprintf(out, "%s fq: ", direction_name(way));
		if (shaping->working[way])
			fprintf(out,
				"%ju of %u packets waiting, horizon %s, %ju drops of its own\n",
				(uintmax_t)shaping->backlog[way], shaping->queue,
				time_text(shaping->horizon).text, (uintmax_t)shaping->drops[way]);
		else
			fputs("not working\n", out);
	}
}

/* The mode that all members have, "mixed" or "none". */
static const char *mode_word(const struct snapshot *snapshot)
{
	enum lb_mode mode = snapshot->is_zone ? LB_MODE_AUTO : snapshot->mode;

	for (size_t i = 0; i < snapshot->members.count; i++) {
		const struct zone_member *member = &snapshot->members.items[i];

		if (member->is_gone || member->hooks[LB_INGRESS] == HOOK_MISSING)
			continue;
		if (mode != LB_MODE_AUTO && member->mode != mode)
			return "mixed";
		mode = member->mode;
	}
	return mode == LB_MODE_AUTO ? "none" : mode_name(mode);
}

static int compare_names(const void *one, const void *other)
{
	return strverscmp(((const struct zone_member *)one)->name,
			  ((const struct zone_member *)other)->name);
}

static void sort_members(const struct snapshot *snapshot, struct members *sorted)
{
	for (size_t i = 0; i < snapshot->members.count; i++)
		if (!snapshot->members.items[i].is_gone)
			APPEND(sorted, snapshot->members.items[i]);
	SORT(sorted, compare_names);
}

static void print_members(const struct snapshot *snapshot, FILE *out)
{
	AUTO_GROWING struct members sorted = {0};

	sort_members(snapshot, &sorted);
	fprintf(out, "a zone of %s", text_count(sorted.count, "member", "members").text);
	for (size_t i = 0; i < MIN(sorted.count, MEMBERS_SHOWN); i++) {
		const struct zone_member *member = &sorted.items[i];
		AUTO_FREE char *name = text_harmless(member->name);

		fprintf(out, "%s%s %s", i ? ", " : ": ", name,
			hook_text(member->hooks[LB_INGRESS], member->mode).text);
	}
	fputs(sorted.count > MEMBERS_SHOWN ? ", ... (--json lists all)\n" : "\n", out);
}

void stats_print_heading(const struct snapshot *snapshot, bool with_bar, FILE *out)
{
	AUTO_FREE char *name = text_harmless(snapshot->name);

	fprintf(out, "%s: ", name);
	if (snapshot->is_zone)
		print_members(snapshot, out);
	else
		fprintf(out, "ingress %s, egress %s\n",
			hook_text(snapshot->hooks[LB_INGRESS], snapshot->mode).text,
			hook_text(snapshot->hooks[LB_EGRESS], LB_MODE_TC).text);
	for (size_t i = 0; i < snapshot->warning_count; i++) {
		AUTO_FREE char *warning = text_harmless(snapshot->warnings[i]);

		fprintf(out, "warning: %s\n", warning);
	}
	if (snapshot->saved == SAVED_DIFFERS)
		fputs("policy: differs from the saved one; `sudo lbctl save` saves it\n", out);
	print_table_use(snapshot, with_bar, out);
	if (snapshot->manual_bans)
		fprintf(out, "manual bans: %zu\n", snapshot->manual_bans);
	print_special_packets(snapshot, out);
	if (snapshot->shaping.wanted)
		print_shaping(&snapshot->shaping, out);
	fputs(snapshot->limit_count ? "\n" : "no limits: set one with `lbctl set-rate`\n", out);
}

void stats_print(const struct snapshot *snapshots, size_t count, FILE *out)
{
	uint64_t held_bytes = 0;
	size_t deleted = 0;

	for (size_t i = 0; i < count; i++) {
		held_bytes += snapshots[i].held_bytes;
		deleted += snapshots[i].held_bytes > 0;
		if (i > 0)
			fputc('\n', out);
		stats_print_heading(&snapshots[i], false, out);
		limits_print(&snapshots[i], out);
	}
	if (deleted)
		fprintf(out,
			"\n%s %.0f MB of kernel memory; `sudo lbctl detach --gone` frees it.\n",
			text_count(deleted, "deleted interface holds", "deleted interfaces hold")
				.text,
			(double)held_bytes / 1e6);
}

static void add_shaping(json_object *parent, const struct shaping_snapshot *shaping)
{
	json_object *object = json_add_object(parent, "shaping");

	json_add_count(object, "queue", shaping->queue);
	json_add_seconds(object, "horizon_seconds", shaping->horizon);
	for (enum lb_direction way = 0; way < LB_DIRECTIONS; way++) {
		json_object *queue = json_add_object(object, direction_name(way));

		json_add_flag(queue, "working", shaping->working[way]);
		json_add_count(queue, "backlog", shaping->backlog[way]);
		json_add_count(queue, "drops", shaping->drops[way]);
	}
}

static void add_counts(json_object *object, const struct snapshot *snapshot)
{
	json_object *table = json_add_object(object, "table");

	json_add_count(table, "flows", snapshot->flows);
	json_add_count(table, "active", snapshot->active);
	counters_add_json(object, TOPIC_TABLE, &snapshot->counters);
	json_add_count(object, "allows", snapshot->allow_count);
	counters_add_json(object, TOPIC_EXEMPT, &snapshot->counters);
	counters_add_json(object, TOPIC_ALLOW, &snapshot->counters);
	json_add_count(object, "list_entries", snapshot->listed);
	json_add_count(object, "manual_bans", snapshot->manual_bans);
	counters_add_json(object, TOPIC_MANUAL_BAN, &snapshot->counters);
	counters_add_json(object, TOPIC_PARSER, &snapshot->counters);
	counters_add_json(object, TOPIC_UNTRACKED, &snapshot->counters);
	counters_add_json(object, TOPIC_TOTAL, &snapshot->counters);
}

static void add_hooks(json_object *parent, const enum hook_state states[LB_DIRECTIONS])
{
	json_object *hooks = json_add_object(parent, "hooks");

	for (enum lb_direction way = 0; way < LB_DIRECTIONS; way++)
		json_add_text(hooks, direction_name(way), hook_words[states[way]]);
}

static void add_members(json_object *array, const struct snapshot *snapshot)
{
	AUTO_GROWING struct members sorted = {0};

	sort_members(snapshot, &sorted);
	for (size_t i = 0; i < sorted.count; i++) {
		const struct zone_member *member = &sorted.items[i];
		json_object *object = json_append_object(array);

		json_add_text(object, "name", member->name);
		json_add_text(object, "mode",
			      member->hooks[LB_INGRESS] == HOOK_MISSING ? "none"
									: mode_name(member->mode));
		add_hooks(object, member->hooks);
	}
}

static void add_interface(json_object *object, const struct snapshot *snapshot)
{
	json_add_text(object, "name", snapshot->name);
	if (snapshot->is_zone)
		add_members(json_add_array(object, "members"), snapshot);
	json_add_text(object, "mode", mode_word(snapshot));
	add_hooks(object, snapshot->hooks);
	if (snapshot->held_bytes)
		json_add_count(object, "held_bytes", snapshot->held_bytes);

	json_object *warnings = json_add_array(object, "warnings");

	for (size_t i = 0; i < snapshot->warning_count; i++)
		json_append_text(warnings, snapshot->warnings[i]);
	if (snapshot->saved != SAVED_UNKNOWN)
		json_add_flag(object, "saved", snapshot->saved == SAVED_SAME);
	add_counts(object, snapshot);
	if (snapshot->shaping.wanted)
		add_shaping(object, &snapshot->shaping);
	limits_add_json(object, snapshot);
}

void stats_add_json(json_object *document, const struct snapshot *snapshots, size_t count)
{
	json_object *interfaces = json_add_array(document, "interfaces");

	for (size_t i = 0; i < count; i++)
		add_interface(json_append_object(interfaces), &snapshots[i]);
}
