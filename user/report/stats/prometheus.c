#include "report/stats/prometheus.h"

#include "report/stats/metric_list.h"
#include "report/stats/stats.h"
#include "util/text.h"

#include <string.h>

struct family {
	const struct metric *metric;
	bool announced;
	FILE *out;
};

void prometheus_print_label(const char *separator, const char *name, const char *value, FILE *out)
{
	if (!value)
		return;

	/* The format has no escape for a control character, and metrics are read at terminals too.
	 */
	locale_t before = uselocale(text_utf8_locale());
	AUTO_FREE char *harmless = text_harmless(value);

	uselocale(before);
	fprintf(out, "%s%s=\"", separator, name);
	for (const char *next = harmless; *next; next++) {
		if (*next == '\\' || *next == '"')
			fputc('\\', out);
		fputc(*next, out);
	}
	fputc('"', out);
}

static struct phrase value_text(json_object *value, const char *variant)
{
	switch (json_object_get_type(value)) {
	case json_type_string:
		return phrase_of("%d",
				 variant && strcmp(json_object_get_string(value), variant) == 0);
	case json_type_boolean:
		return phrase_of("%d", json_object_get_boolean(value));
	case json_type_array:
		return phrase_of("%zu", json_object_array_length(value));
	default:
		return phrase_of("%s", json_text(value));
	}
}

void prometheus_announce(const char *name, const char *help, FILE *out)
{
	fprintf(out, "# HELP lbctl_%s %s\n# TYPE lbctl_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

/* `limit` is a limit or a parent, and NULL for a metric of the interface. */
static void print_series(struct family *family, json_object *interface, json_object *limit,
			 const char *variant)
{
	const struct metric *metric = family->metric;
	json_object *value = json_at(limit ?: interface, phrase_of(metric->path, variant).text);
	bool of_pool = strncmp(metric->path, "/pool/", strlen("/pool/")) == 0;
	FILE *out = family->out;

	if (!value ||
	    (metric->unit && strcmp(metric->unit, json_text_at(limit, "/rate/unit")) != 0))
		return;
	if (!family->announced)
		prometheus_announce(metric->name, metric->help, out);
	family->announced = true;
	fprintf(out, "lbctl_%s", metric->name);
	prometheus_print_label("{", "interface", json_text_at(interface, "/name"), out);
	prometheus_print_label(",", metric->level == PER_PARENT ? "parent" : "limit",
			       json_text_at(limit, "/name"), out);
	prometheus_print_label(",", "pool", of_pool ? json_text_at(limit, "/pool/name") : NULL,
			       out);
	prometheus_print_label(",", metric->label, variant, out);
	fprintf(out, "} %s\n", value_text(value, variant).text);
}

static void print_variants(struct family *family, json_object *interface, json_object *limit)
{
	const char *const *variants = family->metric->variants;

	for (size_t i = 0; i < METRIC_VARIANTS && (i == 0 || variants[i]); i++)
		print_series(family, interface, limit, variants[i]);
}

struct page {
	json_object *interfaces;
	FILE *out;
};

static void print_family(void *context, const struct metric *metric)
{
	const struct page *page = context;
	json_object *interfaces = page->interfaces;
	struct family family = {.metric = metric, .out = page->out};

	for (size_t i = 0; i < json_object_array_length(interfaces); i++) {
		json_object *interface = json_object_array_get_idx(interfaces, i);
		json_object *limits =
			json_at(interface, metric->level == PER_PARENT ? "/parents" : "/limits");

		if (metric->level == PER_INTERFACE)
			print_variants(&family, interface, NULL);
		else if (limits)
			for (size_t n = 0; n < json_object_array_length(limits); n++)
				print_variants(&family, interface,
					       json_object_array_get_idx(limits, n));
	}
}

void prometheus_print(const struct snapshot *snapshots, size_t count, size_t unreadable, FILE *out)
{
	AUTO_JSON json_object *stats = stats_json(snapshots, count);

	metrics_visit(print_family, &(struct page){json_at(stats, "/interfaces"), out});
	prometheus_announce("unreadable_interfaces",
			    "Attached interfaces whose state could not be read.", out);
	fprintf(out, "lbctl_unreadable_interfaces %zu\n", unreadable);
	prometheus_announce("build_info", "The version of lbctl.", out);
	fputs("lbctl_build_info{version=\"" LBCTL_VERSION "\"} 1\n", out);
}
