#include "store/save.h"
#include "attach/target.h"
#include "cmd/common/command.h"
#include "report/format/json.h"
#include "state/find/run_dir.h"
#include "state/observe.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>

/* An owner who holds a lock must not keep the other interfaces from being stored every minute. */
#define REFRESH_PATIENCE_SECONDS 5

/* The unit that brings it back at boot. An interface's name is escaped as systemd-escape does. */
static struct phrase unit_of(const struct attachment *attachment)
{
	struct phrase unit = {"lbctl@"};

	if (attachment->is_zoned)
		return phrase_of("lbctl-zone@%s", attachment->name);
	for (const char *next = attachment->name; *next; next++) {
		const bool is_plain = (isascii(*next) && isalnum(*next)) || *next == '_' ||
				      (*next == '.' && next > attachment->name);

		text_append(unit.text, sizeof(unit.text), is_plain ? "%c" : "\\x%02x",
			    (unsigned char)*next);
	}
	return unit;
}

static bool is_enabled(const char *unit)
{
	CLEANUP(globfree) glob_t links = {0};

	return glob(path_printf("/etc/systemd/system/*.wants/%s.service", unit).text, GLOB_NOESCAPE,
		    NULL, &links) == 0;
}

/* The units work in the host's namespace, and read only SAVED_ROOT. */
static bool has_unit(const struct save_outcome *outcome)
{
	return strncmp(outcome->file.text, SAVED_ROOT "/", strlen(SAVED_ROOT "/")) == 0;
}

static void print_json(const struct attachment *attachment, const struct save_outcome *outcome)
{
	AUTO_JSON json_object *document = json_outcome(attachment->name, outcome->is_written);

	json_add_text(document, "state", store_folder(attachment->name).text);
	if (*outcome->file.text)
		json_add_text(document, "file", outcome->file.text);
	if (*outcome->former.text)
		json_add_text(document, "former_file", outcome->former.text);
	if (has_unit(outcome)) {
		json_add_text(document, "unit", unit_of(attachment).text);
		json_add_flag(document, "enabled", is_enabled(unit_of(attachment).text));
	}
	json_print(document, stdout);
}

static void print_text(const struct attachment *attachment, const struct save_outcome *outcome)
{
	const char *name = attachment->name;
	const struct path folder = store_folder(name);
	const char *file = outcome->file.text;
	const char *former = outcome->former.text;
	const struct phrase unit = unit_of(attachment);
	const char *quote = strchr(unit.text, '\\') ? "'" : "";

	if (!*file) {
		say("%s: stored the state in %s", name, folder.text);
		return;
	}
	say(outcome->is_written ? "%s: wrote the policy to %s, and stored the state in %s"
				: "%s: %s has this policy already; stored the state in %s",
	    name, file, folder.text);
	if (*former)
		say("The former file is kept as %s.", former);
	if (!has_unit(outcome))
		say("After a reboot, `attach %s%s --saved` in this namespace brings it back.",
		    attachment->is_zoned ? "--zone " : "", name);
	else if (!is_enabled(unit.text))
		say("To bring it back at boot, run: sudo systemctl enable --now %s%s%s", quote,
		    unit.text, quote);
}

/* A start marks its attachment as stored even if the disk took nothing, so that it is tried again.
 * A state on disk is refreshed even without that mark, since an owner can clear it. */
static int refresh(const char *name)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	struct lb_disk_status *disk_status;

	if (attachment_open_one(name, &attachment) < 0)
		return store_has(name) ? ERROR_FAILED : 0;
	TRY(disk_status_find(attachment, &disk_status));
	return disk_status->is_stored || store_has(attachment->name) ? store_save(attachment) : 0;
}

/* The file goes first. A start that finds it newer than the state takes the policy from it. */
static int save(const struct args *args, const char *name)
{
	AUTO_ATTACHMENT struct attachment *attachment = NULL;
	struct save_outcome outcome = {0};

	if (args->value[OPT_REFRESH])
		return refresh(name);
	TRY(attachment_open_one(name, &attachment));
	if (!args->value[OPT_STATE])
		TRY(save_policy(attachment, args->value[OPT_NETNS], &outcome));
	if (store_save(attachment) < 0)
		return fail("%s%s", *outcome.file.text ? "only the policy was saved: " : "",
			    error_message());
	(args->value[OPT_JSON] ? print_json : print_text)(attachment, &outcome);
	return 0;
}

/* One that fails must not keep the others unsaved. */
static int run(const struct args *args)
{
	AUTO_GROWING struct targets targets = {0};
	size_t failed = 0;

	TRY(args_exclude(args, OPT_REFRESH, OPT_JSON));
	TRY(args_exclude(args, OPT_REFRESH, OPT_DEV));
	TRY(target_need_root("save", NULL));
	allocate_frugally();
	if (args->value[OPT_DEV])
		return save(args, args->value[OPT_DEV]);
	TRY(target_list(&targets));
	if (args->value[OPT_REFRESH] && targets.count > 1)
		run_dir_set_patience(REFRESH_PATIENCE_SECONDS);
	if (targets.count == 1 || (!targets.count && !args->value[OPT_REFRESH]))
		return save(args, targets.count ? targets.items->name : NULL);
	for (size_t i = 0; i < targets.count; i++)
		if (save(args, targets.items[i].name) < 0) {
			complain("%s: %s", targets.items[i].name, error_message());
			failed++;
		}
	return failed ? fail("%zu of %zu were not saved", failed, targets.count) : 0;
}

const struct command command_save = {
	.name = "save",
	.summary = "write the policy to /etc/lbctl/DEV.conf, and store the state",
	.usage = "[--state | --refresh] [--json]",
	.details =
		"Needs root. Without --dev it saves every interface and zone. The state is all the\n"
		"rest: lists, bans, usage, counters and regulars. A file that somebody else wrote is\n"
		"left alone if it has this policy, and otherwise kept as DEV.conf.1, or .2, and so on.",
	.example = "sudo lbctl save\nsudo systemctl enable --now lbctl@eth0",
	.options = OPTION(STATE) | OPTION(REFRESH) | OPTION(JSON) | OPTION(DEV),
	.run = run,
};
