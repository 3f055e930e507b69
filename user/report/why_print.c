/* The words of `lbctl why`. They are made from its JSON, so the two cannot disagree. */
#include "report/format/human.h"
#include "report/why.h"

#include <string.h>

static struct phrase time_at(json_object *object, const char *path)
{
	return human_time((uint64_t)(json_number_at(object, path) * NS_PER_SECOND));
}

static void print_bucket(json_object *bucket, bool dry_run, FILE *out)
{
	fprintf(out, "    The %sbucket of %s ",
		json_number_at(bucket, "/shared") > 0 ? "shared " : "",
		json_text_at(bucket, "/key"));
	if (json_number_at(bucket, "/banned") > 0)
		fprintf(out, "overflowed, and %s banned for another %s",
			dry_run ? "would be" : "is", time_at(bucket, "/ban_seconds_left").text);
	else
		fprintf(out, "is %.0f%% full, with %.*f %s", 100 * json_number_at(bucket, "/fill"),
			json_number_at(bucket, "/level") < 100, json_number_at(bucket, "/level"),
			json_text_at(bucket, "/unit"));
	fprintf(out, ". It %s dropped %s.\n", dry_run ? "would have" : "has",
		text_count((size_t)json_number_at(bucket, dry_run ? "/would_drop/packets"
								  : "/dropped/packets"),
			   "packet", "packets")
			.text);
}

static void print_class_and_proofs(json_object *limit, FILE *out)
{
	size_t answered = (size_t)json_number_at(limit, "/answered");
	size_t proved = (size_t)json_number_at(limit, "/proved");

	if (json_text_at(limit, "/class"))
		fprintf(out, "    The limit treats it as a %s.\n", json_text_at(limit, "/class"));
	if (!answered)
		return;
	fprintf(out, "    From all sources, the limit has answered %s",
		text_count(answered, "packet", "packets").text);
	/* A DNS client comes back over TCP, where this limit does not see it. */
	if (proved)
		fprintf(out, ", and %s come back with proof",
			text_count(proved, "has", "have").text);
	fputs(".\n", out);
}

static void print_unknown(const char *unknown, FILE *out)
{
	if (strcmp(unknown, "address") == 0)
		fputs("    Its buckets go by IP address, and none is known here; ask `lbctl why ADDRESS`.\n",
		      out);
	else if (strcmp(unknown, "mac") == 0)
		fputs("    Its buckets go by Ethernet address, and none is known here; ask `lbctl why MAC`.\n",
		      out);
	else
		fputs("    Its buckets go by member, and no route leads to one here; ask `lbctl why DEV`.\n",
		      out);
}

static void print_limit(json_object *limit, bool is_about_customer, FILE *out)
{
	const char *rate = json_text_at(limit, "/rate"), *state = json_text_at(limit, "/state");
	AUTO_FREE char *label = text_harmless(json_text_at(limit, "/label") ?: "");
	bool dry_run = json_number_at(limit, "/dry_run") > 0;
	size_t count = (size_t)json_number_at(limit, "/bucket_count"), shown = 0;

	fprintf(out, "  The limit %s covers packets %s it: %s\n", json_text_at(limit, "/name"),
		strcmp(json_text_at(limit, "/as"), "src") == 0 ? "from" : "to",
		json_text_at(limit, "/statement"));
	if (json_text_at(limit, "/for"))
		fprintf(out, "    Within that, %s has its own rate of %s.\n",
			json_text_at(limit, "/for"), rate);
	else if (is_about_customer)
		fprintf(out,
			"    Its addresses that have no rate of their own here get the limit's %s.\n",
			rate);
	if (*label)
		fprintf(out, "    That is the customer %s.\n", label);
	if (json_text_at(limit, "/until"))
		fprintf(out, "    That is a boost, which ends at %s.\n",
			json_text_at(limit, "/until"));
	if (json_text_at(limit, "/under"))
		fprintf(out,
			"    It is under the parent %s, whose children now get %.3g%% of their rates, or their minimums.\n",
			json_text_at(limit, "/under"), 100 * json_number_at(limit, "/factor"));
	if (strcmp(state, "expired") == 0 || strcmp(state, "inactive") == 0)
		fprintf(out, "    The limit is %s, and drops nothing.\n", state);
	else if (json_text_at(limit, "/unknown"))
		print_unknown(json_text_at(limit, "/unknown"), out);
	else if (strcmp(rate, "0/s") == 0)
		fprintf(out, "    Every packet that matches %s dropped.\n",
			dry_run ? "would be" : "is");
	else if (strcmp(rate, "unlimited") == 0)
		fputs("    Its packets are only counted.\n", out);
	else if (!count)
		fputs("    It has no bucket there at present.\n", out);
	print_class_and_proofs(limit, out);
	JSON_FOR_EACH(bucket, limit, "/buckets") {
		print_bucket(bucket, dry_run, out);
		shown++;
	}
	if (count > shown)
		fprintf(out, "    `lbctl flows` shows its %zu other buckets.\n", count - shown);
}

void why_print(json_object *document, FILE *out)
{
	AUTO_FREE char *interface = text_harmless(json_text_at(document, "/interface"));
	AUTO_FREE char *word = text_harmless(json_text_at(document, "/address")
		?: json_text_at(document, "/mac") ?: json_text_at(document, "/dev") ?: json_text_at(document, "/label"));
	size_t findings = 0;
	bool is_allowed = false;

	fprintf(out, "%s on %s:\n", word, interface);
	JSON_FOR_EACH(line, document, "/lines")
		fprintf(out, "  It has the line: %s\n", json_object_get_string(line));
	JSON_FOR_EACH(allow, document, "/allows") {
		bool covers_all = json_number_at(allow, "/covers_all_it_sends") > 0;

		fprintf(out, "  %s exempt from every ban and limit: %s\n",
			covers_all ? "All that it sends is" : "Some of its packets are",
			json_text_at(allow, "/statement"));
		is_allowed |= covers_all;
		findings++;
	}
	JSON_FOR_EACH(ban, document, "/bans") {
		AUTO_FREE char *holder = text_harmless(json_text_at(ban, "/by") ?: "");

		fprintf(out, "  %s is banned %s%s%s%s%s%s.\n", json_text_at(ban, "/src"),
			*holder ? "by " : "", holder, *holder ? " " : "",
			json_at(ban, "/seconds_left") ? "for another " : "until `lbctl unban`",
			json_at(ban, "/seconds_left") ? time_at(ban, "/seconds_left").text : "",
			is_allowed ? ", but the allow wins" : ", so what it sends is dropped");
		findings++;
	}
	JSON_FOR_EACH(list, document, "/lists") {
		fprintf(out, "  It is in the list %s.\n", json_object_get_string(list));
		findings++;
	}
	JSON_FOR_EACH(limit, document, "/limits") {
		print_limit(limit, json_at(document, "/lines") != NULL, out);
		findings++;
	}
	if (!findings)
		fputs("  No allow, ban, list or limit applies to it, so lbctl drops none of its packets.\n",
		      out);
}
