/* The saved policy: the file that `save` writes, and that a start reads. */
#pragma once

#include "policy/file/file.h"
#include "store/store.h"

#define SAVED_ROOT "/etc/lbctl"

/* Where `ip netns exec` looks for this namespace's own SAVED_ROOT. Empty for the host's. */
struct path saved_namespace_folder(void);
/* In that folder if it exists, and else in SAVED_ROOT. */
struct path saved_path(const char *name);
bool saved_is_at(const char *name, const char *path);

/* Start with {0}, and set what `reading` asks for. */
struct saved {
	struct path path;
	struct policy_reading reading;
	struct policy *policy; /* NULL if the file cannot be used */
	char *refusal;	       /* then this says why */
	struct lb_saved_file file;
};

void saved_read(const char *name, struct saved *saved);
/* The same, without a word on standard error. The caller holds no complaints back. */
void saved_read_quietly(const char *name, struct saved *saved);
void saved_free(struct saved *saved);
#define AUTO_SAVED CLEANUP(saved_free)

/* For a policy that was just read from a text with that digest. */
struct lb_saved_file saved_file_of(const struct policy *policy, uint64_t text_digest);
uint64_t saved_list_digest(const struct lb_list *list);
/* Whether the file had a list of that name, with those entries. */
bool saved_file_has_list(const struct lb_saved_file *file, const struct lb_list *list);
/* The digest that reading the file would give, or 0 if it cannot be read. */
uint64_t saved_text_digest(const char *path);

/* Whether the policy in force is the one in its file. It takes no lock. */
enum saved_state saved_compare(struct attachment *attachment);
