#include "cmd/common/command.h"
#include "cni/plugin.h"
#include "netlink/netns.h"
#include "state/maps/diagnosis.h"
#include "state/maps/event_log.h"

#include <locale.h>
#include <sys/resource.h>

static int run_command(const struct command *command, struct args *args)
{
	library_log_set_up(args->value[OPT_VERBOSE] != NULL);
	if (args->value[OPT_NETNS])
		TRY(netns_enter(args->value[OPT_NETNS]));

	AUTO_FREE char *fault =
		!args->fault && synopsis_check(command, args) < 0 ? error_save() : NULL;

	if (fault && !(args->given & command->lenient_options))
		return ERROR_INPUT;
	args->fault = args->fault ?: fault;
	return command->run(args);
}

static int dispatch(int argc, char **argv)
{
	const struct command *command;
	struct args args;
	AUTO_FREE char *fault =
		args_parse_command_line(argc, argv, &args) < 0 ? error_save() : NULL;

	args.fault = fault;
	if (fault && (!args.command || command_find(args.command, &command) < 0 ||
		      !(args.given & command->lenient_options)))
		return refuse("%s", fault);
	if (args.value[OPT_VERSION])
		return command_version.run(&args);
	if (!args.command && args.value[OPT_HELP])
		return command_help.run(&args);
	if (!args.command) {
		help_print_overview(stderr);
		return refuse("no command given");
	}
	TRY(command_find(args.command, &command));
	if (!args.value[OPT_HELP])
		return run_command(command, &args);
	help_print_command(command);
	return 0;
}

/* events and monitor hold descriptors for each interface, and the metrics server
 * for each client. */
static void allow_many_descriptors(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, "");
	allow_many_descriptors();
	/* A runtime gives no arguments, and another plugin that runs a command hands
	 * the variable on. */
	if (argc == 1 && getenv("CNI_COMMAND"))
		return cni_run(getenv("CNI_COMMAND"));
	event_log_keep_command(argc, argv);

	int status = dispatch(argc, argv);

	if (status >= 0)
		status = flush_output();
	if (status < 0) {
		fflush(stdout);
		complain("%s", error_message());
	}
	return -status;
}
