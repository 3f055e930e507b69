/* A real Redis, and simulated hosts that run sync's own code against it. Only their traffic and
 * their kernels are modelled: a host passes the lesser of its demand and its share. */
#pragma once

#include "fleet/pool.h"

#include <hiredis/hiredis.h>

#define MODEL_KEY(part) "lbctl:1:{web}:packets:" part

struct model_host {
	struct limit_snapshot kernel;
	struct shared_limit shared;
	struct grant grant;
	struct redis *redis;
	double demand; /* a second */
	double offered, passed;
	uint64_t ticked_at;
	bool silent;
};

struct model {
	char directory[64];
	pid_t redis_pid;
	struct endpoint endpoint;
	struct redis redis;
	redisContext *admin;

	struct model_host *hosts;
	size_t count;
	bool real_time; /* or else the model sets the pool's clock, and never sleeps */
	uint64_t now, pool_time;
	uint64_t renewals;
	/* The highest sum of the shares after any renewal. It does not see leases that lapse
	 * in a run. */
	double highest_sum;
};

/* Redis listens on a unix socket of its own, and ends with this process. */
void model_start(struct model *model);
void model_stop(struct model *model);

/* Empties Redis, and makes `count` idle hosts that have no lease. */
void model_reset(struct model *model, size_t count, double rate);

/* Hosts tick in turn, evenly spread over each SHARER_TICK. */
void model_run(struct model *model, double seconds);

/* In units a second. */
double model_share(const struct model *model, size_t host);
double model_sum_of_shares(const struct model *model);
double model_passing(const struct model *model, size_t host);
double model_all_passing(const struct model *model);

/* What each host would pass under exact max-min fairness, found by bisection. */
void model_fair_rates(const struct model *model, double rate, double *fair);

/* Sends a command as hiredis formats it. The reply lasts until the next one. */
const redisReply *model_command(struct model *model, const char *format, ...);

/* The number that follows `field` in INFO, from `line` on; 0 if there is none. */
double model_info(struct model *model, const char *line, const char *field);
