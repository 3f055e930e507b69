#include "grammar.h"

#include "policy/file/file.h"
#include "policy/listing.h"

char grammar_complaints[8192];

int grammar_read(const char *bytes, size_t size, struct policy **policy)
{
	FILE *file = fmemopen((void *)bytes, size, "r");
	FILE *real_stderr = stderr;

	memset(grammar_complaints, 0, sizeof(grammar_complaints));
	stderr = fmemopen(grammar_complaints, sizeof(grammar_complaints) - 1, "w");

	int status = policy_read(file, "f", GRAMMAR_NOW, policy);

	fclose(stderr);
	stderr = real_stderr;
	fclose(file);
	return status;
}

struct policy *grammar_policy(const char *text)
{
	struct policy *policy = NULL;

	if (grammar_read(text, strlen(text), &policy) < 0)
		fail_msg("%s%s", grammar_complaints, error_message());
	return policy;
}

char *grammar_print(const struct policy *policy)
{
	AUTO_LISTING struct listing listing = {0};
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_accepted(listing_make(policy, &listing));
	listing_print(&listing, out);
	fclose(out);
	return text;
}
