#include "cmd/common/command.h"
#include "report/format/sheet.h"
#include "state/change.h"

enum {
	LIST,
	ENTRIES,
	LOADED,
	USED
};

static const struct field fields[] = {
	[LIST] = {.title = "LIST", .key = "name"},
	[ENTRIES] = {"ENTRIES", "entries", .right = true},
	[LOADED] = {.title = "LOADED", .key = "loaded"},
	[USED] = {.title = "IN-POLICY", .key = "in_policy"},
};

struct catalogue {
	struct lb_list lists[LB_LISTS];
	bool is_named[LB_LISTS];
	size_t count;
	struct list_load wanted;
};

static void catalogue_free(struct catalogue *catalogue)
{
	list_load_free(&catalogue->wanted);
}

static int read_lists(struct change *change, const char *wanted, struct catalogue *catalogue)
{
	char name[LB_LIST_NAME_SIZE];
	const struct lb_lists *stored = &change->lists.stored;

	for (const struct lb_list *list = stored->slots; list < stored->slots + LB_LISTS; list++) {
		catalogue->lists[catalogue->count] = *list;
		catalogue->is_named[catalogue->count] =
			policy_names_list(change->policy, list->name);
		catalogue->count += *list->name != '\0';
	}
	if (!wanted)
		return 0;
	TRY(list_name_parse("lists", wanted, name));
	if (lists_find(stored, name) < 0)
		return refuse("there is no list named '%s'; `lbctl lists` shows them", name);
	return lists_read(&change->lists, (size_t)lists_find(stored, name), &catalogue->wanted);
}

static void print_catalogue(const struct catalogue *catalogue, json_object *document)
{
	SHEET(sheet, fields);

	if (document)
		sheet_as_json(sheet, document, "lists", stdout);
	else if (!catalogue->count)
		puts("no lists: load one with `lbctl set-list`");
	for (size_t i = 0; i < catalogue->count; i++) {
		sheet_add_row(sheet);
		sheet_text(sheet, LIST, catalogue->lists[i].name);
		sheet_count(sheet, ENTRIES, catalogue->lists[i].entries);
		sheet_date(sheet, LOADED, catalogue->lists[i].loaded_at);
		sheet_flag(sheet, USED, catalogue->is_named[i]);
	}
	sheet_end(sheet, GRID_ANY_WIDTH, stdout);
}

static struct phrase range_text(const struct list_load *load, size_t index)
{
	size_t ipv4 = load->ranges[LB_IPV4].count;

	return index < ipv4
		       ? address_range_text(load->ranges[LB_IPV4].items[index], LB_IPV4)
		       : address_range_text(load->ranges[LB_IPV6].items[index - ipv4], LB_IPV6);
}

static void print_list(const struct list_load *load, json_object *document)
{
	size_t count = load->ranges[LB_IPV4].count + load->ranges[LB_IPV6].count;

	if (!document) {
		for (size_t i = 0; i < count; i++)
			puts(range_text(load, i).text);
		return;
	}
	json_add_text(document, "name", load->list.name);

	const char *closing = json_print_head(document, "addresses", stdout);

	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\"", i ? "," : "", range_text(load, i).text);
	puts(closing);
}

static int run(const struct args *args)
{
	CLEANUP(catalogue_free) struct catalogue catalogue = {0};
	AUTO_OPENED struct opened opened = {0};
	AUTO_JSON json_object *document = args->value[OPT_JSON] ? json_document() : NULL;

	TRY(command_open(args, &opened));
	TRY(read_lists(opened.change, args->word_count ? args->words[0] : NULL, &catalogue));
	change_end(&opened.change);
	if (document)
		json_add_text(document, "interface", opened.attachment->name);
	if (args->word_count)
		print_list(&catalogue.wanted, document);
	else
		print_catalogue(&catalogue, document);
	return 0;
}

const struct command command_lists = {
	.name = "lists",
	.summary = "show the named lists, or the addresses in one",
	.usage = "[NAME] [--json]",
	.example = "lbctl lists\nlbctl lists drop > drop.txt",
	.options = OPTION(JSON) | OPTION(DEV),
	.max_words = 1,
	.run = run,
};
