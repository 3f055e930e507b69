/* Two charts on one time axis: packets in each interval, and the level below them. */
#include "policy/statement.h"
#include "policy/value/units.h"
#include "report/format/human.h"
#include "report/simulation/simulation.h"

#include <math.h>
#include <string.h>

#define WIDTH 800
#define HEIGHT 440
#define LEFT 70.0
#define RIGHT 776.0
#define TITLE_CHARACTERS 72
#define MOST_TIME_LABELS 10
#define NARROWEST_LABELLED_SLOT 64
#define NARROWEST_PAIRED_SLOT 16

/* Blue and orange stay apart for colour-blind readers. */
#define ADMITTED "#b9c6d3"
#define DROPPED "#e2621b"
#define SENT "#1668b0"
#define LEVEL "#5d9e8f"

struct chart {
	FILE *out;
	double top, bottom;
	double highest; /* the value at the top */
	double slot;	/* the width of an interval */
};

static void put_escaped(const char *text, FILE *out)
{
	for (; *text; text++)
		fprintf(out, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
}

static void draw_text(FILE *out, double x, double y, const char *attributes, const char *text)
{
	fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
	put_escaped(text, out);
	fputs("</text>\n", out);
}

static void draw_box(FILE *out, double x, double y, double width, double height, const char *colour)
{
	if (height > 0)
		fprintf(out,
			"<rect x=\"%.3f\" y=\"%.2f\" width=\"%.3f\" height=\"%.2f\" fill=\"%s\"/>\n",
			x, y, width, height, colour);
}

static double y_of(const struct chart *chart, double value)
{
	return chart->bottom - (chart->bottom - chart->top) * value / chart->highest;
}

/* `place` and `width` are in slots. */
static void draw_column(const struct chart *chart, double place, double width, double from,
			double to, const char *colour)
{
	draw_box(chart->out, LEFT + place * chart->slot, y_of(chart, to), width * chart->slot,
		 y_of(chart, from) - y_of(chart, to), colour);
}

static void draw_count(const struct chart *chart, double place, double y, uint64_t count,
		       const char *attributes)
{
	if (count && chart->slot >= NARROWEST_LABELLED_SLOT)
		draw_text(chart->out, LEFT + place * chart->slot, y,
			  phrase_of("text-anchor=\"middle\" %s", attributes).text,
			  human_number((double)count).text);
}

static void draw_scale(const struct chart *chart, unsigned int steps, const char *unit,
		       const char *caption)
{
	for (unsigned int step = 0; step <= steps; step++) {
		double value = chart->highest * step / steps, y = y_of(chart, value);

		draw_box(chart->out, LEFT, y, RIGHT - LEFT, 1, step ? "#e6e9ed" : "#8c959f");
		draw_text(chart->out, LEFT - 8, y + 4, "text-anchor=\"end\"",
			  phrase_of("%s%s", human_number(value).text, unit).text);
	}
	draw_text(chart->out, LEFT, chart->top - 14, "font-weight=\"bold\"", caption);
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
	double power = pow(10, floor(log10(fmax(least, 1))));

	return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* What came in, with the part that was refused on top. Returns the height of the rest. */
static double draw_incoming(const struct chart *chart, double place, double width,
			    const struct interval *interval)
{
	double incoming = (double)interval->incoming.packets;
	double admitted = incoming - (double)interval_refusals(interval);

	draw_column(chart, place, width, 0, admitted, ADMITTED);
	draw_column(chart, place, width, admitted, incoming, DROPPED);
	return admitted;
}

static void draw_interval(const struct chart *chart, double place, const struct interval *interval)
{
	double incoming = (double)interval->incoming.packets, sent = (double)interval->sent.packets;
	double admitted = draw_incoming(chart, place + 0.1, 0.4, interval);

	draw_column(chart, place + 0.5, 0.4, 0, sent, SENT);
	draw_count(chart, place + 0.3, y_of(chart, incoming) - 5, interval->incoming.packets, "");
	draw_count(chart, place + 0.7, y_of(chart, sent) - 5, interval->sent.packets,
		   "fill=\"" SENT "\"");
	if (y_of(chart, admitted) - y_of(chart, incoming) >= 16)
		draw_count(chart, place + 0.3, y_of(chart, (admitted + incoming) / 2) + 4,
			   interval_refusals(interval), "fill=\"#fff\"");
}

/* Pairs of columns this narrow would blur into stripes, so what is sent becomes a line. */
static void draw_narrow_intervals(const struct chart *chart, const struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->count; i++)
		draw_incoming(chart, (double)i, 1, &timeline->intervals[i]);
	fprintf(chart->out, "<path fill=\"none\" stroke=\"" SENT "\" stroke-width=\"2\" d=\"M%.0f ",
		LEFT);
	for (size_t i = 0; i < timeline->count; i++)
		fprintf(chart->out, "%s%.2fH%.3f", i ? "V" : "",
			y_of(chart, (double)timeline->intervals[i].sent.packets),
			LEFT + (double)(i + 1) * chart->slot);
	fputs("\"/>\n", chart->out);
}

static void draw_packets(struct chart chart, const struct timeline *timeline)
{
	double busiest = fmax((double)timeline_busiest(timeline), 1);
	double step = round_step(busiest / 5);
	unsigned int steps = (unsigned int)ceil(1.05 * busiest / step);

	chart.highest = steps * step;
	draw_scale(&chart, steps, "",
		   phrase_of("Packets in each %s", timeline->width == NS_PER_SECOND
							   ? "second"
							   : time_text(timeline->width).text)
			   .text);
	if (chart.slot < NARROWEST_PAIRED_SLOT)
		draw_narrow_intervals(&chart, timeline);
	else
		for (size_t i = 0; i < timeline->count; i++)
			draw_interval(&chart, (double)i, &timeline->intervals[i]);
}

static void draw_levels(struct chart chart, const struct timeline *timeline)
{
	size_t stride = (size_t)round_step((double)timeline->count / MOST_TIME_LABELS);

	chart.highest = 100;
	draw_scale(&chart, 2, "%", "Highest level of a bucket");
	for (size_t i = 0; i < timeline->count; i++) {
		draw_column(&chart, (double)i + 0.1, 0.8, 0, 100 * timeline->intervals[i].fill,
			    LEVEL);
		if (i % stride == 0)
			draw_text(chart.out, LEFT + ((double)i + 0.5) * chart.slot,
				  chart.bottom + 20, "text-anchor=\"middle\"",
				  simulation_time_label(timeline, i).text);
	}
}

static void draw_legend(const struct timeline *timeline, double y, FILE *out)
{
	const struct interval total = timeline_total(timeline);
	uint64_t lost = interval_refusals(&total);
	const struct {
		const char *colour, *word;
		uint64_t count;
	} entries[] = {
		{ADMITTED, "incoming", total.incoming.packets},
		{DROPPED, total.would_drop.packets ? "refused" : "dropped", lost},
		{SENT, "sent", total.sent.packets},
	};

	for (size_t i = 0; i < COUNT_OF(entries); i++) {
		double x = 400 + 140 * (double)i;

		draw_box(out, x, y - 11, 12, 12, entries[i].colour);
		draw_text(out, x + 18, y, "",
			  phrase_of("%s %s", human_number((double)entries[i].count).text,
				    entries[i].word)
				  .text);
	}
}

static void draw_title(const struct snapshot *snapshot, FILE *out)
{
	char title[LB_STATEMENT_SIZE];

	if (snapshot->limit_count == 1)
		limit_format(&snapshot->limits[0].limit, title);
	else
		snprintf(title, sizeof(title), "%zu limits", snapshot->limit_count);
	fputs("<title>", out);
	put_escaped(title, out);
	fputs("</title>\n", out);
	if (strlen(title) > TITLE_CHARACTERS)
		memcpy(title + TITLE_CHARACTERS - 3, "...", sizeof("..."));
	draw_box(out, 0, 0, WIDTH, HEIGHT, "#fff");
	draw_text(out, LEFT, 32, "font-family=\"monospace\" font-size=\"16\" font-weight=\"bold\"",
		  title);
}

void simulation_draw(const struct simulation *simulation, FILE *out)
{
	const struct timeline *timeline = &simulation->timeline;
	double slot = (RIGHT - LEFT) / (double)MAX(timeline->count, 1);
	const struct chart packets = {.out = out, .top = 80, .bottom = 290, .slot = slot};
	const struct chart levels = {.out = out, .top = 340, .bottom = 404, .slot = slot};

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#24292f\">\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	draw_title(&simulation->snapshot, out);
	draw_legend(timeline, packets.top - 14, out);
	draw_packets(packets, timeline);
	draw_levels(levels, timeline);
	fputs("</svg>\n", out);
}
