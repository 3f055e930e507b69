/* Any bytes as a policy file. What is accepted must print as a file that gives the same policy,
 * and must compile to an image that can be read back. */
#include "compile/image.h"
#include "fuzz.h"
#include "policy/listing.h"
#include "policy/match/match.h"

static char *text_of(const struct policy *policy)
{
	AUTO_LISTING struct listing listing = {0};
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fputs("#\n", out);
	assert(listing_make(policy, &listing) == 0);
	listing_print(&listing, out);
	fclose(out);
	return text;
}

static void check_image(const struct policy *policy)
{
	AUTO_ENGINE struct engine *engine = engine_new(1, 1);
	AUTO_POLICY struct policy *stored = policy_new();

	assert(engine_load(engine, policy, ENGINE_EPOCH, FUZZ_DATE) == 0);
	assert(image_read(engine_image(engine), stored) == 0);
	assert(stored->limit_count == policy->limit_count);
	assert(stored->allow_count == policy->allow_count);
	for (size_t i = 0; i < policy->limit_count; i++) {
		const struct limit *given = &policy->limits[i];
		const struct limit *read = policy_find(stored, given->name);

		assert(read && read->rate.amount == given->rate.amount);
		assert(read->burst.amount == given->burst.amount);
		assert(read->ban == given->ban && read->until == given->until);
		assert(memcmp(&read->scope, &given->scope, sizeof(given->scope)) == 0);
		assert(match_equal(&read->match, &given->match));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_POLICY struct policy *policy = size ? policy_from(data, size) : NULL;

	if (!policy)
		return 0;

	AUTO_FREE char *text = text_of(policy);
	AUTO_POLICY struct policy *again = policy_from(text, strlen(text));

	assert(again);

	AUTO_FREE char *text_again = text_of(again);

	assert(strcmp(text, text_again) == 0);
	if (policy->limit_count || policy->allow_count)
		check_image(policy);
	return 0;
}
