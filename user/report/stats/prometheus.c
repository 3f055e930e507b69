#include "report/stats/prometheus.h"

#include "report/stats/metric_list.h"
#include "report/stats/stats.h"
#include "util/text.h"

#include <string.h>

struct page {
	json_object *stats;
	const struct metric *metric; /* that is being printed */
	bool announced;		     /* its HELP and TYPE lines have been printed */
	FILE *out;
};

void prometheus_print_label(const char *separator, const char *name, const char *value, FILE *out)
{
	if (!value)
		return;

	/* The format cannot escape control characters, and people read metrics at terminals too. */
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
static void print_series(struct page *page, json_object *interface, json_object *limit,
			 const char *variant)
{
	const struct metric *metric = page->metric;
	json_object *value = json_at(limit ?: interface, phrase_of(metric->path, variant).text);
	bool of_pool = strncmp(metric->path, "/pool/", strlen("/pool/")) == 0;
	FILE *out = page->out;

	if (!value ||
	    (metric->unit && strcmp(metric->unit, json_text_at(limit, "/rate/unit")) != 0))
		return;
	if (!page->announced)
		prometheus_announce(metric->name, metric->help, out);
	page->announced = true;
	fprintf(out, "lbctl_%s", metric->name);
	prometheus_print_label("{", "interface", json_text_at(interface, "/name"), out);
	prometheus_print_label(",", metric->level == PER_PARENT ? "parent" : "limit",
			       json_text_at(limit, "/name"), out);
	prometheus_print_label(",", "pool", of_pool ? json_text_at(limit, "/pool/name") : NULL,
			       out);
	prometheus_print_label(",", metric->label, variant, out);
	fprintf(out, "} %s\n", value_text(value, variant).text);
}

static void print_variants(struct page *page, json_object *interface, json_object *limit)
{
	const char *const *variants = page->metric->variants;

	for (size_t i = 0; i < METRIC_VARIANTS && (i == 0 || variants[i]); i++)
		print_series(page, interface, limit, variants[i]);
}

static void print_metric(void *context, const struct metric *metric)
{
	struct page *page = context;

	page->metric = metric;
	page->announced = false;
	JSON_FOR_EACH(interface, page->stats, "/interfaces") {
		if (metric->level == PER_INTERFACE)
			print_variants(page, interface, NULL);
		else
			JSON_FOR_EACH(limit, interface,
				      metric->level == PER_PARENT ? "/parents" : "/limits")
				print_variants(page, interface, limit);
	}
}

void prometheus_print(const struct snapshot *snapshots, size_t count, size_t unreadable, FILE *out)
{
	AUTO_JSON json_object *stats = json_document();

	stats_add_json(stats, snapshots, count);
	metrics_visit(print_metric, &(struct page){.stats = stats, .out = out});
	prometheus_announce("unreadable_interfaces",
			    "Attached interfaces whose state could not be read.", out);
	fprintf(out, "lbctl_unreadable_interfaces %zu\n", unreadable);
	prometheus_announce("build_info", "The version of lbctl.", out);
	fputs("lbctl_build_info{version=\"" LBCTL_VERSION "\"} 1\n", out);
}
