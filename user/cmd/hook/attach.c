#include "advice/advice.h"
#include "attach/install.h"
#include "attach/shape/shape.h"
#include "attach/start.h"
#include "cmd/common/command.h"
#include "cmd/common/ssh_guard.h"
#include "policy/file/file.h"
#include "policy/value/units.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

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

	/* Both are read before either is refused, since a start goes on with the one that exists.
	 */
	const bool has_user = user_entry || read_id(owner, &request->owner) == 0;
	const bool has_group = group_entry || read_id(group, &request->group) == 0;

	if (!has_user)
		return refuse("--owner: there is no user '%s'", owner);
	if (!has_group)
		return refuse("--group: there is no group '%s'", group);
	if (sudo_user && *sudo_user && read_id(sudo_user, &request->sudo_user) < 0)
		return refuse("SUDO_UID is '%s', which is no user id; unset it", sudo_user);
	return 0;
}

static int read_request(const struct args *args, struct attach_request *request)
{
	request->zone = args->value[OPT_ZONE];
	request->words = args->words;
	request->word_count = args->word_count;
	request->shape = args->value[OPT_SHAPE];
	TRY(read_owners(args, request));
	if (args->value[OPT_MODE])
		TRY(read_mode(args->value[OPT_MODE], request));
	TRY(read_number("--flows", args->value[OPT_FLOWS], 1, TABLE_MAX_FLOWS, &request->flows));
	TRY(read_number("--queue", args->value[OPT_QUEUE], 1, SHAPE_MAX_QUEUE, &request->queue));
	return option_time(args, OPT_HORIZON, NS_PER_MS, SHAPE_MAX_HORIZON, &request->horizon);
}

static void print_managers(const struct attach_outcome *outcome)
{
	const struct lb_config *config = &outcome->config;

	if (!outcome->has_pins) {
		puts("Only root can manage it: there is no lasting bpffs here, as under `ip netns "
		     "exec`.");
		return;
	}
	if (config_is_for_root_only(config))
		puts("Only root can manage it; --owner and --group hand it to others.");
	if (id_is_not_root(config->owner)) {
		const struct passwd *user = getpwuid(config->owner);

		say("User %s can manage it without sudo.",
		    user ? user->pw_name : phrase_of("%u", config->owner).text);
	}
	if (id_is_not_root(config->group)) {
		const struct group *group = getgrgid(config->group);

		say("Group %s can manage it without sudo.",
		    group ? group->gr_name : phrase_of("%u", config->group).text);
	}
}

static void print_options(const char *name, const struct attach_outcome *outcome)
{
	if (outcome->config.shaped)
		say("Shaping is set up for %u packets and delays of up to %s.",
		    outcome->config.queue, time_text(outcome->config.horizon).text);
	print_managers(outcome);
	if (outcome->inherited && outcome->source == CARRY_DISK)
		say("The stored policy of %s holds; `lbctl show` prints it.", name);
	else if (outcome->inherited)
		say("The policy of the former %s holds; `lbctl show` prints it.", name);
	if (!outcome->has_limits)
		puts("Nothing is limited until a rate is set, as in `lbctl set-rate src 1000/s`.");
}

static void print_member(const struct plan *plan, const struct member_plan *member)
{
	const char *name = member->link.name;
	const bool is_alone = !index_is_of_zone(plan->target.index);

	say("%s to %s: ingress on %s, egress on tc%s.",
	    member->was_attached ? "Attached again" : "Attached", name,
	    mode_name(member->modes.actual),
	    is_alone ? phrase_of(", room for %u flows", plan->outcome.config.flows).text : "");
	if (*member->why_not_xdp)
		say("Native XDP is not used: %s.", member->why_not_xdp);
}

static void print_text(const struct plan *plan, const struct ssh_guard *guard)
{
	const char *name = plan->target.name;
	const struct attach_outcome *outcome = &plan->outcome;

	for (size_t i = 0; i < plan->members.count; i++)
		if (plan->members.items[i].reason == MEMBER_NAMED)
			print_member(plan, &plan->members.items[i]);
	if (index_is_of_zone(plan->target.index))
		say("The %szone %s has %s, and room for %u flows.",
		    outcome->was_attached ? "" : "new ", name,
		    text_count(outcome->member_count, "member", "members").text,
		    outcome->config.flows);
	if (outcome->source == CARRY_OTHER_BUILD)
		puts("It was upgraded from an earlier lbctl; restart `metrics` and `sync` if they run.");
	print_options(name, outcome);
	ssh_guard_report(guard);
}

static void add_hook(json_object *object, const struct member_plan *member)
{
	json_add_text(object, "mode", mode_name(member->modes.actual));
	if (member->why_not_xdp[0])
		json_add_text(object, "why_not_xdp", member->why_not_xdp);
}

static void add_members(json_object *document, const struct member_plans *members)
{
	json_object *array = json_add_array(document, "members");

	for (size_t i = 0; i < members->count && members->items[i].reason == MEMBER_NAMED; i++) {
		json_object *object = json_append_object(array);

		json_add_text(object, "name", members->items[i].link.name);
		json_add_flag(object, "was_attached", members->items[i].was_attached);
		add_hook(object, &members->items[i]);
	}
}

static void print_json(const struct plan *plan, const struct ssh_guard *guard)
{
	AUTO_JSON json_object *document = json_outcome(plan->target.name, plan->outcome.changed);
	const struct attach_outcome *outcome = &plan->outcome;

	json_add_flag(document, "was_attached", outcome->was_attached);
	if (outcome->source == CARRY_OTHER_BUILD)
		json_add_flag(document, "upgraded", true);
	if (index_is_of_zone(plan->target.index))
		add_members(document, &plan->members);
	else
		add_hook(document, plan->members.items);
	json_add_count(document, "flows", outcome->config.flows);
	json_add_flag(document, "shaped", outcome->config.shaped);
	ssh_guard_add_json(document, guard);
	json_print(document, stdout);
}

static void free_request(struct attach_request *request)
{
	policy_free(&request->policy);
}

/* Some advice depends on the addresses of the interface. */
static int give_advice(const struct attach_request *request, const struct policy *policy)
{
	if (request->zone && request->word_count != 1)
		return advice_give(policy, request->zone);
	for (size_t i = 0; i < request->word_count; i++)
		TRY(advice_give(policy, request->words[i]));
	return 0;
}

/* What is not attached yet has no policy to lose. */
static int check_replacement(const struct attach_request *request)
{
	for (size_t i = 0; i < (request->zone ? 1 : request->word_count); i++) {
		AUTO_ATTACHMENT struct attachment *attachment = NULL;

		if (attachment_open_one(request->zone ?: request->words[i], &attachment) == 0)
			TRY(change_check_replacement(attachment, request->policy));
	}
	return 0;
}

static int attach_as_asked(const struct args *args, struct attach_request *request,
			   struct ssh_guard *guard, struct plans *plans)
{
	TRY(read_request(args, request));
	if (args->value[OPT_CONFIG]) {
		TRY(policy_read_file(args->value[OPT_CONFIG], &request->policy));
		request->is_forced = args->value[OPT_FORCE];
		if (!request->is_forced)
			TRY(check_replacement(request));
		TRY(give_advice(request, request->policy));
		TRY(ssh_guard_protect(guard, request->policy));
	}
	return install_attach(request, plans);
}

static int vet_saved(const struct start_order *order, struct policy *policy)
{
	TRY(give_advice(order->request, policy));
	return ssh_guard_protect(order->context, policy);
}

/* Takes out the words that name no interface, such as the value of a misspelt option. The first
 * word of a lone interface's start is the unit's own. */
static int drop_stray_words(struct attach_request *request, const char **words)
{
	const size_t count = request->word_count;
	int status = 0;

	request->word_count = request->zone ? 0 : 1;
	for (size_t i = request->word_count; i < count; i++) {
		struct link link;

		if (link_get_named(words[i], &link) < 0 || link.ifindex)
			words[request->word_count++] = words[i];
		else
			status = link_refuse_unknown(words[i]);
	}
	return status;
}

/* A unit passes on whatever its LBCTL_OPTIONS holds, and a mistake there must not leave the host
 * without limits. So this reads all that it can, and only then refuses. */
static int read_start_request(const struct args *args, struct attach_request *request)
{
	int status = read_request(args, request);

	status = drop_stray_words(request, args->words) ?: status;
	status = args_exclude(args, OPT_SAVED, OPT_CONFIG) ?: status;
	return args->fault ? refuse("%s", args->fault) : status;
}

static int attach_saved(const struct args *args, struct attach_request *request,
			struct ssh_guard *guard, struct plans *plans)
{
	AUTO_FREE char *bad_options = read_start_request(args, request) < 0 ? error_save() : NULL;
	const struct start_order order = {request, bad_options, vet_saved, guard};

	request->is_forced = args->value[OPT_FORCE];
	if (!request->zone && request->word_count > 1)
		return refuse("--saved starts one interface or zone at a time");
	return start_attach(&order, plans);
}

static int run(const struct args *args)
{
	CLEANUP(free_request) struct attach_request request = {0};
	AUTO_PLANS struct plans plans = {0};
	struct ssh_guard guard;

	if (!args->word_count && !args->value[OPT_ZONE])
		return synopsis_refuse(&command_attach, "too few arguments");
	ssh_guard_begin(&guard, args);

	int status = (args->value[OPT_SAVED] ? attach_saved : attach_as_asked)(args, &request,
									       &guard, &plans);

	for (size_t i = 0; i < plans.done; i++)
		(args->value[OPT_JSON] ? print_json : print_text)(&plans.items[i], &guard);
	return status;
}

const struct command command_attach = {
	.name = "attach",
	.summary = "hook an interface in both directions, or renew its hooks",
	.usage = "DEV... [--zone NAME] [--mode auto|xdp|xdp-generic|tc] [--flows N]\n"
		 "[--owner USER] [--group GROUP] [--config FILE | --saved] [--force]\n"
		 "[--shape [--queue PACKETS] [--horizon TIME]]",
	.details =
		"Needs root, and hands the interface's other commands to the user who ran sudo.\n"
		"Attaching again upgrades and repairs. It keeps the policy, the levels, the\n"
		"counters and every option that is left out.\n"
		"--zone without DEV makes an empty zone, or renews the hooks of all its members.",
	.example = "sudo lbctl attach eth0\nsudo lbctl attach eth1 eth2 --zone uplinks",
	.options = OPTION(ZONE) | OPTION(MODE) | OPTION(FLOWS) | OPTION(OWNER) | OPTION(GROUP) |
		   OPTION(CONFIG) | OPTION(SAVED) | OPTION(FORCE) | OPTION(SHAPE) | OPTION(QUEUE) |
		   OPTION(HORIZON) | OPTION(NO_SSH_GUARD) | OPTION(JSON),
	.max_words = ARGS_ANY_NUMBER,
	.lenient_options = OPTION(SAVED),
	.run = run,
};
