#include "cmd/common/command.h"
#include "policy/value/units.h"
#include "report/format/grid.h"
#include "report/format/json.h"
#include "state/change.h"

enum {
	LIST,
	ENTRIES,
	LOADED,
	USED
};

static const struct grid_column columns[] = {
	[LIST] = {.title = "LIST"},
	[ENTRIES] = {.title = "ENTRIES", .right = true},
	[LOADED] = {.title = "LOADED"},
	[USED] = {.title = "IN-POLICY"},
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

/* The lock is let go before anything is printed, so that a slow reader holds up no change. */
static int read_lists(struct attachment *attachment, const char *wanted,
		      struct catalogue *catalogue)
{
	AUTO_CHANGE struct change *change = NULL;
	char name[LB_LIST_NAME_SIZE];

	TRY(change_begin(attachment, &change));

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

static struct phrase loaded_text(const struct lb_list *list)
{
	return date_text(list->loaded_at - list->loaded_at % NS_PER_SECOND);
}

static void print_catalogue(const struct catalogue *catalogue, json_object *document)
{
	AUTO_GRID struct grid *grid = grid_new(columns, COUNT_OF(columns));
	json_object *array = document ? json_add_array(document, "lists") : NULL;

	for (size_t i = 0; i < catalogue->count; i++) {
		const struct lb_list *list = &catalogue->lists[i];

		if (document) {
			json_object *object = json_append_object(array);

			json_add_text(object, "name", list->name);
			json_add_count(object, "entries", list->entries);
			json_add_text(object, "loaded", loaded_text(list).text);
			json_add_flag(object, "in_policy", catalogue->is_named[i]);
			continue;
		}
		grid_add_row(grid);
		grid_set_text(grid, LIST, list->name);
		grid_set_count(grid, ENTRIES, list->entries);
		grid_set_text(grid, LOADED, loaded_text(list).text);
		grid_set_text(grid, USED, catalogue->is_named[i] ? "yes" : "no");
	}
	if (document)
		json_print(document, stdout);
	else if (catalogue->count)
		grid_print(grid, GRID_ANY_WIDTH, stdout);
	else
		puts("no lists: load one with `lbctl set-list`");
}

static struct phrase range_text(const struct list_load *load, size_t index)
{
	size_t ipv4 = load->ranges[LB_IPV4].count;

	return index < ipv4
		       ? address_range_text(load->ranges[LB_IPV4].items[index], LB_IPV4)
		       : address_range_text(load->ranges[LB_IPV6].items[index - ipv4], LB_IPV6);
}

static json_object *range_json(const void *load, size_t index)
{
	return json_object_new_string(range_text(load, index).text);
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
	json_add_array(document, "addresses");
	json_print_filling(document, count, range_json, load, stdout);
}

static int run(const struct args *args)
{
	CLEANUP(catalogue_free) struct catalogue catalogue = {0};
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	AUTO_JSON json_object *document = args->value[OPT_JSON] ? json_document() : NULL;

	TRY(attachment_open_one(args->value[OPT_DEV], &attachment));
	TRY(read_lists(attachment, args->word_count ? args->words[0] : NULL, &catalogue));
	if (document)
		json_add_text(document, "interface", attachment->name);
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
