#include "cni/plugin.h"

#include "attach/detach.h"
#include "attach/install.h"
#include "cni/rates.h"
#include "cni/request.h"
#include "state/change.h"
#include "state/find/zone_roll.h"
#include "state/hooks/hook_status.h"
#include "state/maps/diagnosis.h"
#include "state/maps/event_log.h"

#include <string.h>

#define DEFAULT_ZONE "containers"

static const char *zone_of(const struct cni_request *request)
{
	return json_object_get_string(cni_member(request->config, "zone")) ?: DEFAULT_ZONE;
}

/* What ADD and CHECK have in common. It changes nothing. host_end->ifindex is 0 for a
 * container that has no end on the host and asks for no rate, which is passed through. */
static int prepare(struct cni_request *request, struct cni_rates *rates, struct link *host_end)
{
	json_object *zone = cni_member(request->config, "zone");

	TRY(cni_read_container(request, true));
	if (!json_object_is_type(cni_member(request->config, "prevResult"), json_type_object))
		return cni_fail(
			CNI_BAD_CONFIGURATION,
			"there is no prevResult; chain lbctl after a plugin such as bridge or ptp");
	if (zone && !json_object_is_type(zone, json_type_string))
		return cni_fail(CNI_BAD_CONFIGURATION, "zone: %.80s is not a name",
				json_text(zone));
	TRY(cni_rates_read(request->config, rates));

	int status = cni_find_host_end(request, host_end);

	if (status != -CNI_BAD_CONFIGURATION || cni_rates_any(rates))
		return status;
	if (zone_exists(zone_of(request)))
		complain("warning: the limits of the zone %s do not hold for this container: %s",
			 zone_of(request), error_message());
	*host_end = (struct link){0};
	return 0;
}

/* The hooks have to be there, and for a container with rates, nothing may run ahead of them. */
static int check_hooks(const struct link *link, const struct cni_rates *rates)
{
	struct ingress programs[MOST_INGRESS_PROGRAMS];
	struct hooks hooks;

	TRY(hooks_inspect(link->ifindex, &hooks));
	if (!hooks_list_ingress(&hooks, programs) || !hooks_egress_program(&hooks))
		return fail("a hook of %s is gone; run `sudo lbctl attach %s`", link->name,
			    link->name);
	if (cni_rates_any(rates) &&
	    (hooks_are_preceded(&hooks, LB_INGRESS) || hooks_are_preceded(&hooks, LB_EGRESS)))
		return fail(
			"another program runs first on %s, and can keep its packets from the limits; "
			"`sudo lbctl attach %s` goes ahead of a tcx program",
			link->name, link->name);
	return 0;
}

static int set_rates(const char *dev, const struct cni_rates *rates)
{
	AUTO_ATTACHMENT struct attachment *zone = NULL;
	AUTO_CHANGE struct change *change = NULL;

	if (!cni_rates_any(rates))
		return 0;
	TRY(attachment_open_one(dev, &zone));
	TRY(change_begin(zone, &change));
	TRY(cni_rates_set(rates, dev, change->policy));
	return change_commit(change);
}

static int join(const char *zone, const struct link *link, const struct cni_rates *rates)
{
	const char *dev = link->name;
	AUTO_PLANS struct plans plans = {0};
	struct attach_request request = ATTACH_AS_BEFORE;

	request.zone = zone;
	request.words = &dev;
	request.word_count = 1;
	TRY(install_attach(&request, &plans));

	int status = check_hooks(link, rates) ?: set_rates(dev, rates);

	if (status < 0 && !plans.items->members.items->was_attached) {
		AUTO_RESTORE_ERROR char *cause = error_save();

		(void)detach_named(dev, (struct keep){0});
	}
	return status;
}

/* A container without rates of its own joins too, so that the zone's other limits hold for it. */
static int add(struct cni_request *request)
{
	json_object *result = cni_member(request->config, "prevResult");
	struct cni_rates rates;
	struct link host_end;
	int status = prepare(request, &rates, &host_end);

	/* The code for an unknown container would tell the runtime not to clean up after the
	 * earlier plugins. */
	TRY(status == -CNI_UNKNOWN_CONTAINER ? -CNI_BAD_ENVIRONMENT : status);
	status = host_end.ifindex ? join(zone_of(request), &host_end, &rates) : 0;
	if (status < 0)
		return status == ERROR_INPUT ? -CNI_BAD_CONFIGURATION : -CNI_HOST_FAILURE;
	json_add_text(result, "cniVersion", cni_versions[request->version]);
	json_print(result, stdout);
	return 0;
}

static int is_in_zone(const struct link *link, const char *zone)
{
	int found;

	TRY_AS(CNI_HOST_FAILURE, zone_find_member(link->ifindex, &found));
	return found == zone_index_of(zone);
}

static int check(struct cni_request *request)
{
	AUTO_ATTACHMENT struct attachment *zone = NULL;
	AUTO_CHANGE struct change *change = NULL;
	struct cni_rates rates;
	struct link host_end;

	TRY(prepare(request, &rates, &host_end));
	if (!host_end.ifindex)
		return 0;

	int is_member = is_in_zone(&host_end, zone_of(request));

	TRY(is_member);
	if (!is_member)
		return cni_fail(CNI_CHECK_FAILED, "%s is not in the zone %s", host_end.name,
				zone_of(request));
	TRY_AS(CNI_CHECK_FAILED, check_hooks(&host_end, &rates));
	TRY_AS(CNI_HOST_FAILURE, attachment_open_one(host_end.name, &zone));
	TRY_AS(CNI_HOST_FAILURE, change_begin(zone, &change));
	return cni_rates_check(&rates, host_end.name, change->policy);
}

/* Deleted members limit nothing, and any later change forgets them, so a failure can wait. */
static int forget_deleted(struct cni_request *request)
{
	if (zone_exists(zone_of(request)) && detach_gone(true, (struct keep){0}) < 0)
		complain("warning: %s", error_message());
	return 0;
}

/* It does not read the rates: the runtime also calls it after an ADD that refused them. */
static int delete (struct cni_request *request)
{
	struct link host_end;

	TRY(cni_read_container(request, false));

	int status =
		request->netns ? cni_find_host_end(request, &host_end) : -CNI_UNKNOWN_CONTAINER;

	if (status == -CNI_HOST_FAILURE)
		return status;
	if (status < 0)
		return forget_deleted(request);

	int is_member = is_in_zone(&host_end, zone_of(request));

	TRY(is_member);
	/* The veth may be deleted at this very moment. */
	if (is_member && detach_named(host_end.name, (struct keep){0}) < 0 &&
	    is_in_zone(&host_end, zone_of(request)) != 0)
		return -CNI_HOST_FAILURE;
	return 0;
}

/* There is no daemon that could be down, so it is ready wherever it may attach. */
static int report_ready(struct cni_request *request __attribute__((unused)))
{
	TRY_AS(CNI_NOT_AVAILABLE, target_need_root("the CNI plugin", NULL) ?: kernel_check_bpf());
	return 0;
}

static const struct operation {
	const char *command;
	enum cni_version since;
	int (*run)(struct cni_request *request);
} operations[] = {
	{"ADD", CNI_0_3_0, add},
	{"DEL", CNI_0_3_0, delete},
	{"CHECK", CNI_0_4_0, check},
	{"GC", CNI_1_1_0, forget_deleted},
	{"STATUS", CNI_1_1_0, report_ready},
};

/* Every answer names the version that was asked for, even one that lbctl does not know. */
static json_object *new_answer(const struct cni_request *request)
{
	json_object *answer = json_object_new_object();

	json_add_text(answer, "cniVersion",
		      json_object_get_string(cni_member(request->config, "cniVersion"))
			      ?: cni_versions[CNI_VERSIONS - 1]);
	return answer;
}

/* Before 1.0.0 it had no input. */
static int print_versions(struct cni_request *request)
{
	(void)cni_read_config(request);

	AUTO_JSON json_object *answer = new_answer(request);
	json_object *versions = json_add_array(answer, "supportedVersions");

	for (size_t i = 0; i < CNI_VERSIONS; i++)
		json_append_text(versions, cni_versions[i]);
	json_print(answer, stdout);
	return 0;
}

static int dispatch(const char *command, struct cni_request *request)
{
	if (strcmp(command, "VERSION") == 0)
		return print_versions(request);
	for (const struct operation *each = operations; each < operations + COUNT_OF(operations);
	     each++) {
		if (strcmp(command, each->command) != 0)
			continue;
		TRY(cni_read_config(request));
		TRY(cni_read_version(request));
		if (request->version < each->since)
			return cni_fail(CNI_BAD_VERSION, "%s needs cniVersion %s or later", command,
					cni_versions[each->since]);
		return each->run(request);
	}
	return cni_fail(
		CNI_BAD_ENVIRONMENT,
		"CNI_COMMAND is '%.80s', which is none of ADD, DEL, CHECK, GC, STATUS and VERSION",
		command);
}

int cni_run(const char *command)
{
	AUTO_CNI_REQUEST struct cni_request request = {0};
	char *as_events_show_it[] = {"lbctl", "CNI", (char *)command,
				     getenv("CNI_CONTAINERID") ?: ""};

	library_log_set_up(false);
	event_log_keep_command(COUNT_OF(as_events_show_it), as_events_show_it);

	int status = dispatch(command, &request);

	if (status < 0) {
		AUTO_JSON json_object *answer = new_answer(&request);
		AUTO_FREE char *message = text_harmless(error_message());

		json_add_count(answer, "code", (uint64_t)-status);
		json_add_text(answer, "msg", message);
		json_print(answer, stdout);
	}
	return status < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
