#include "advice/advice.h"
#include "attach/install.h"
#include "attach/shape.h"
#include "attach/zone.h"
#include "cmd/command.h"
#include "cmd/ssh_guard.h"
#include "cmd/synopsis.h"
#include "policy/file.h"
#include "policy/units.h"
#include "state/zone_roll.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#define LAST_ID (LB_NOBODY - 1)

static int read_mode(const char *text, struct attach_request *request)
{
	const char *names[LB_MODES];

	for (enum lb_mode mode = 0; mode < LB_MODES; mode++)
		names[mode] = mode_name(mode);

	int choice = text_choice(text, names, LB_MODES);

	if (choice < 0)
		return refuse("--mode '%s' is none of auto, xdp, xdp-generic and tc", text);
	request->has_mode = true;
	request->mode = (enum lb_mode)choice;
	return 0;
}

/* Leaves `number` alone if the text is NULL. */
static int read_number(const char *what, const char *text, uint64_t min, uint64_t max,
		       uint32_t *number)
{
	uint64_t value;

	if (!text)
		return 0;
	TRY(count_parse(what, text, min, max, &value));
	*number = (uint32_t)value;
	return 0;
}

/* Digits only: "1k" is a mistyped name, and not user 1000. */
static int read_id(const char *text, uint32_t *id)
{
	if (text && text[strspn(text, "0123456789")])
		return ERROR_INPUT;
	return read_number("id", text, 0, LAST_ID, id);
}

static int read_owners(const struct args *args, struct attach_request *request)
{
	const char *owner = args->value[OPT_OWNER], *group = args->value[OPT_GROUP];
	const char *sudo_user = getenv("SUDO_UID");
	const struct passwd *user_entry = owner ? getpwnam(owner) : NULL;
	const struct group *group_entry = group ? getgrnam(group) : NULL;

	request->owner = user_entry ? user_entry->pw_uid : LB_NOBODY;
	request->group = group_entry ? group_entry->gr_gid : LB_NOBODY;
	request->sudo_user = LB_NOBODY;
	if (!user_entry && read_id(owner, &request->owner) < 0)
		return refuse("--owner: there is no user '%s'", owner);
	if (!group_entry && read_id(group, &request->group) < 0)
		return refuse("--group: there is no group '%s'", group);
	if (sudo_user && *sudo_user && read_id(sudo_user, &request->sudo_user) < 0)
		return refuse("SUDO_UID is '%s', which is no user id; unset it", sudo_user);
	return 0;
}

static int read_request(const struct args *args, struct attach_request *request)
{
	request->shape = args->value[OPT_SHAPE];
	if (args->value[OPT_MODE])
		TRY(read_mode(args->value[OPT_MODE], request));
	TRY(read_number("--flows", args->value[OPT_FLOWS], 1, TABLE_MAX_FLOWS, &request->flows));
	TRY(read_number("--queue", args->value[OPT_QUEUE], 1, SHAPE_MAX_QUEUE, &request->queue));
	if (args->value[OPT_HORIZON])
		TRY(time_parse("--horizon", args->value[OPT_HORIZON], NS_PER_MS, SHAPE_MAX_HORIZON,
			       &request->horizon));
	return read_owners(args, request);
}

static void print_managers(const struct attach_result *result)
{
	const struct lb_config *config = &result->config;
	bool has_owner = config->owner != LB_NOBODY && config->owner != 0;
	bool has_group = config->group != LB_NOBODY && config->group != 0;

	if (!result->has_pins) {
		puts("Only root can manage it: there is no lasting bpffs here, as under `ip netns "
		     "exec`.");
		return;
	}
	if (!has_owner && !has_group)
		puts("Only root can manage it; --owner and --group hand it to others.");
	if (has_owner) {
		const struct passwd *user = getpwuid(config->owner);

		printf("User %s can manage it without sudo.\n",
		       user ? user->pw_name : phrase_of("%u", config->owner).text);
	}
	if (has_group) {
		const struct group *group = getgrgid(config->group);

		printf("Group %s can manage it without sudo.\n",
		       group ? group->gr_name : phrase_of("%u", config->group).text);
	}
}

static void print_options(const char *name, const struct attach_result *result)
{
	if (result->config.shaped)
		printf("Shaping is set up for %u packets and delays of up to %s.\n",
		       result->config.queue, time_text(result->config.horizon).text);
	print_managers(result);
	if (result->inherited)
		printf("The policy of the former %s holds; `lbctl show` prints it.\n", name);
	if (!result->has_limits)
		puts("Nothing is limited until a rate is set, as in `lbctl set-rate src 1000/s`.");
}

static void print_result(const char *dev, const struct attach_result *result)
{
	AUTO_FREE char *name = text_harmless(dev);

	printf("%s to %s: ingress on %s, egress on tc, room for %u flows.\n",
	       result->was_attached ? "Attached again" : "Attached", name, mode_name(result->mode),
	       result->config.flows);
	if (result->was_upgraded)
		puts("It was upgraded from an earlier lbctl; restart `metrics` and `sync` if they run.");
	if (result->why_not_xdp[0])
		printf("Native XDP is not used: %s.\n", result->why_not_xdp);
	print_options(name, result);
}

static void print_json(const char *dev, const struct attach_result *result,
		       const struct ssh_guard *guard)
{
	AUTO_JSON json_object *document = json_outcome(dev, true);

	json_add_flag(document, "was_attached", result->was_attached);
	if (result->was_upgraded)
		json_add_flag(document, "upgraded", true);
	json_add_text(document, "mode", mode_name(result->mode));
	json_add_count(document, "flows", result->config.flows);
	json_add_flag(document, "shaped", result->config.shaped);
	if (result->why_not_xdp[0])
		json_add_text(document, "why_not_xdp", result->why_not_xdp);
	ssh_guard_add_json(document, guard);
	json_print(document, stdout);
}

static void print_zone(const struct zone_result *result)
{
	for (size_t i = 0; i < result->named.count; i++) {
		const struct member_plan *member = &result->named.items[i];
		AUTO_FREE char *name = text_harmless(member->link.name);

		printf("%s to %s: ingress on %s, egress on tc.\n",
		       member->result.was_attached ? "Attached again" : "Attached", name,
		       mode_name(member->result.mode));
		if (member->result.why_not_xdp[0])
			printf("Native XDP is not used: %s.\n", member->result.why_not_xdp);
	}
	printf("The %szone %s has %s, and room for %u flows.\n",
	       result->whole.was_attached ? "" : "new ", result->name,
	       text_count(result->member_count, "member", "members").text,
	       result->whole.config.flows);
	print_options(result->name, &result->whole);
}

static void print_zone_json(const struct zone_result *result, const struct ssh_guard *guard)
{
	AUTO_JSON json_object *document = json_outcome(result->name, true);
	json_object *members = json_add_array(document, "members");

	json_add_flag(document, "was_attached", result->whole.was_attached);
	json_add_count(document, "flows", result->whole.config.flows);
	json_add_flag(document, "shaped", result->whole.config.shaped);
	for (size_t i = 0; i < result->named.count; i++) {
		const struct member_plan *member = &result->named.items[i];
		json_object *object = json_append_object(members);

		json_add_text(object, "name", member->link.name);
		json_add_flag(object, "was_attached", member->result.was_attached);
		json_add_text(object, "mode", mode_name(member->result.mode));
		if (member->result.why_not_xdp[0])
			json_add_text(object, "why_not_xdp", member->result.why_not_xdp);
	}
	ssh_guard_add_json(document, guard);
	json_print(document, stdout);
}

static void free_request(struct attach_request *request)
{
	policy_free(&request->policy);
}

#define AUTO_REQUEST CLEANUP(free_request)

static int prepare(const struct args *args, struct attach_request *request, struct ssh_guard *guard)
{
	TRY(read_request(args, request));
	ssh_guard_begin(guard, args);
	if (!args->value[OPT_CONFIG])
		return 0;
	TRY(policy_read_file(args->value[OPT_CONFIG], &request->policy));
	TRY(advice_give(request->policy, request->dev));
	return ssh_guard_protect(guard, request->policy);
}

static int attach_to_zone(const struct args *args, const char *zone, const char *const *devs,
			  size_t count)
{
	AUTO_REQUEST struct attach_request request = {.dev = count == 1 ? devs[0] : zone};
	AUTO_ZONE_RESULT struct zone_result result = {0};
	struct ssh_guard guard;

	TRY(prepare(args, &request, &guard));
	TRY(zone_attach(zone, devs, count, &request, &result));
	if (args->value[OPT_JSON]) {
		print_zone_json(&result, &guard);
		return 0;
	}
	print_zone(&result);
	ssh_guard_report(&guard);
	return 0;
}

/* A member stays in its zone. Returns 1 if the interface had nothing that a detach would lose. */
static int attach_one(const struct args *args, const char *dev)
{
	AUTO_REQUEST struct attach_request request = {.dev = dev};
	struct attach_result result;
	char zone[IF_NAMESIZE];
	struct ssh_guard guard;
	int is_member = zone_named_by(dev, zone);

	TRY(is_member);
	if (*zone)
		return attach_to_zone(args, zone, &dev, is_member ? 1 : 0);
	TRY(prepare(args, &request, &guard));
	TRY(install_attach(&request, &result));
	if (args->value[OPT_JSON]) {
		print_json(dev, &result, &guard);
	} else {
		print_result(dev, &result);
		ssh_guard_report(&guard);
	}
	return !result.was_attached && !result.is_successor;
}

static int try_one(const struct args *args, const char *dev)
{
	AUTO_REQUEST struct attach_request request = {.dev = dev, .is_trial = true};
	AUTO_ZONE_RESULT struct zone_result result = {0};
	char zone[IF_NAMESIZE];
	struct ssh_guard guard;
	int is_member = zone_named_by(dev, zone);

	TRY(is_member);
	TRY(prepare(args, &request, &guard));
	return *zone ? zone_attach(zone, &dev, is_member ? 1 : 0, &request, &result)
		     : install_attach(&request, &result.whole);
}

/* What a trial says is shown only if it fails. Otherwise it all comes again with the attach. */
static int try_quietly(const struct args *args, const char *dev)
{
	complaints_hold();

	int status = try_one(args, dev);

	if (status >= 0)
		complaints_discard();
	complaints_release();
	return status;
}

static bool is_pipe(const char *path)
{
	struct stat file;

	return path && stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

static int check_several(const struct args *args)
{
	struct link link;

	if (is_standard_stream(args->value[OPT_CONFIG]) || is_pipe(args->value[OPT_CONFIG]))
		return refuse(
			"standard input or a pipe can be read for only one interface; give --config a file, or add --zone");
	for (size_t i = 0; i < args->word_count; i++) {
		TRY(link_get_named(args->words[i], &link));
		if (!link.ifindex && !zone_exists(args->words[i]))
			return link_refuse_unknown(args->words[i]);
	}
	for (size_t i = 0; i < args->word_count; i++)
		TRY(try_quietly(args, args->words[i]));
	return 0;
}

static bool is_repeated(const struct args *args, size_t word)
{
	return text_choice(args->words[word], args->words, word) >= 0;
}

/* Each gets a policy of its own. If one fails after all were checked, those that were new are
 * detached again. */
static int attach_each(const struct args *args)
{
	AUTO_FREE bool *are_new = allocate(args->word_count, sizeof(*are_new));
	int status = args->word_count > 1 ? check_several(args) : 0;
	size_t done = 0;

	while (status >= 0 && done < args->word_count) {
		status = attach_one(args, args->words[done]);
		if (status >= 0)
			are_new[done++] = status > 0;
	}
	if (status >= 0)
		return 0;

	AUTO_FREE char *cause = strdup(error_message());

	for (size_t i = 0; i < done; i++) {
		if (are_new[i] && install_detach(args->words[i]) == 0)
			complain("%s is detached again", args->words[i]);
		else if (!is_repeated(args, i))
			complain("%s keeps the new settings", args->words[i]);
	}
	error_record("%s", cause);
	return status;
}

static int run(const struct args *args)
{
	if (args->value[OPT_ZONE])
		return attach_to_zone(args, args->value[OPT_ZONE], args->words, args->word_count);
	return args->word_count ? attach_each(args)
				: synopsis_refuse(&command_attach, "too few arguments");
}

const struct command command_attach = {
	.name = "attach",
	.summary = "hook an interface in both directions, or renew its hooks",
	.usage = "DEV... [--zone NAME] [--mode auto|xdp|xdp-generic|tc] [--flows N]\n"
		 "[--owner USER] [--group GROUP] [--config FILE]\n"
		 "[--shape [--queue PACKETS] [--horizon TIME]]",
	.details =
		"Needs root, and hands the interface's other commands to the user who ran sudo.\n"
		"Attaching again upgrades and repairs. It keeps the policy, the levels, the\n"
		"counters and every option that is left out.\n"
		"--zone without DEV makes an empty zone, or renews the hooks of all its members.",
	.example = "sudo lbctl attach eth0\nsudo lbctl attach eth1 eth2 --zone uplinks",
	.options = OPTION(ZONE) | OPTION(MODE) | OPTION(FLOWS) | OPTION(OWNER) | OPTION(GROUP) |
		   OPTION(CONFIG) | OPTION(SHAPE) | OPTION(QUEUE) | OPTION(HORIZON) |
		   OPTION(NO_SSH_GUARD) | OPTION(JSON),
	.max_words = ARGS_ANY_NUMBER,
	.run = run,
};
