#include "attach/start_options.h"

#include "attach/shape/shape.h"
#include "store/saved.h"
#include "util/durable.h"

#include <fcntl.h>

/* These are stored. */
enum {
	GIVEN_MODE = 0x01,
	GIVEN_FLOWS = 0x02,
	GIVEN_OWNER = 0x04,
	GIVEN_GROUP = 0x08,
	GIVEN_SHAPE = 0x10,
	GIVEN_QUEUE = 0x20,
	GIVEN_HORIZON = 0x40,
	NOTED_BY_UPGRADE = 0x80, /* and not by a start, so the other options are not known */
};

static struct path note_path(const char *name)
{
	return path_printf("%s/start-options", store_folder(name).text);
}

static uint32_t read_note(const char *name, uint32_t otherwise)
{
	AUTO_CLOSE int fd = open(note_path(name).text, O_RDONLY | O_CLOEXEC);
	uint32_t given;

	return fd >= 0 && read(fd, &given, sizeof(given)) == sizeof(given) ? given : otherwise;
}

/* Returns the options that the last start was given. A state that neither `save` nor a start has
 * stored comes from a unit that an earlier release started, which gave all the options. */
static uint32_t given_last(const char *name, const struct carry *carry)
{
	const uint32_t noted = read_note(name, NOTED_BY_UPGRADE);

	if (carry->old)
		return 0;
	return noted & NOTED_BY_UPGRADE && !carry->state.disk_status.file.text_digest ? ~0U : noted;
}

static void forget_owners(uint32_t given, struct lb_config *config)
{
	if (given & GIVEN_OWNER)
		config->owner = LB_NOBODY;
	if (given & GIVEN_GROUP)
		config->group = LB_NOBODY;
}

void start_options_forget_owners(const char *name, struct carry *carry)
{
	forget_owners(given_last(name, carry), &carry->config);
}

/* Changes the zone's mode, and that of each member that had the same one, or of all members. */
static void change_mode(enum lb_mode mode, bool of_all, struct carry *carry)
{
	for (size_t i = 0; i < carry->members.count; i++)
		if (of_all || carry->members.items[i].wanted_mode == carry->config.wanted_mode)
			carry->members.items[i].wanted_mode = mode;
	carry->config.wanted_mode = (uint8_t)mode;
}

void start_options_forget(const char *name, bool all, const struct attach_request *request,
			  struct carry *carry)
{
	struct lb_config *config = &carry->config;
	uint32_t given = given_last(name, carry);

	if (carry->old)
		return;
	/* The policy may need shaping. */
	if (all)
		given = (given & (GIVEN_OWNER | GIVEN_GROUP)) | GIVEN_MODE | GIVEN_FLOWS;
	forget_owners(given, config);
	if (given & GIVEN_MODE || request->has_mode)
		change_mode(request->has_mode ? request->mode : LB_MODE_AUTO, all, carry);
	if (given & GIVEN_FLOWS)
		config->flows = TABLE_DEFAULT_FLOWS;
	if (given & GIVEN_SHAPE)
		config->shaped = false;
	if (given & GIVEN_QUEUE)
		config->queue = SHAPE_DEFAULT_QUEUE;
	if (given & GIVEN_HORIZON)
		config->horizon = SHAPE_DEFAULT_HORIZON;
}

void start_options_keep_only_owners(struct attach_request *request)
{
	request->has_mode = request->shape = false;
	request->flows = request->queue = 0;
	request->horizon = 0;
}

uint32_t start_options_given(const char *name, const struct attach_request *request, bool adds)
{
	return (request->has_mode ? GIVEN_MODE : 0U) | (request->flows ? GIVEN_FLOWS : 0U) |
	       (request->owner != LB_NOBODY ? GIVEN_OWNER : 0U) |
	       (request->group != LB_NOBODY ? GIVEN_GROUP : 0U) |
	       (request->shape ? GIVEN_SHAPE : 0U) | (request->queue ? GIVEN_QUEUE : 0U) |
	       (request->horizon ? GIVEN_HORIZON : 0U) |
	       (adds ? read_note(name, 0) & ~(uint32_t)NOTED_BY_UPGRADE : 0U);
}

bool start_options_are_noted(const char *name, uint32_t given)
{
	return read_note(name, ~0U) == given;
}

int start_options_note(const char *name, uint32_t given)
{
	AUTO_CLOSE int lock = store_lock(name);

	TRY(lock);
	return durable_replace(note_path(name).text, 0600, &given, sizeof(given));
}

/* The units of earlier releases need the policy file. Without one, no unit started this attachment,
 * and its options were set by hand. */
void start_options_note_upgrade(const struct plan *plan)
{
	const struct lb_config *before = &plan->carry.config, *after = &plan->next->config;
	const char *name = plan->target.name;
	const uint32_t given = (after->owner == before->owner ? GIVEN_OWNER : 0U) |
			       (after->group == before->group ? GIVEN_GROUP : 0U);

	if (plan->carry.source == CARRY_OTHER_BUILD &&
	    plan->carry.former->source.attachment->config.version < LB_LAYOUT_VERSION &&
	    access(saved_path(name).text, F_OK) == 0 &&
	    start_options_note(name, given | NOTED_BY_UPGRADE) < 0)
		complain("warning: %s", error_message());
}
