#include "fleet_model.h"

#include "util/error.h"

#include <err.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define START_ATTEMPTS 3000

static void exec_redis(const struct model *model)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execlp("redis-server", "redis-server", "--port", "0", "--unixsocket",
	       model->endpoint.address, "--dir", model->directory, "--save", "", "--logfile",
	       "/dev/null", NULL);
	err(EXIT_FAILURE, "cannot run redis-server");
}

void model_start(struct model *model)
{
	char url[128];

	*model = (struct model){.directory = "/tmp/lbctl-redis-XXXXXX"};
	if (!mkdtemp(model->directory))
		err(EXIT_FAILURE, "mkdtemp");
	snprintf(url, sizeof(url), "unix://%s/socket", model->directory);
	endpoint_parse(url, &model->endpoint);
	model->redis.endpoint = &model->endpoint;
	model->redis_pid = fork();
	if (model->redis_pid < 0)
		err(EXIT_FAILURE, "fork");
	if (model->redis_pid == 0)
		exec_redis(model);
	for (int attempt = 0; pool_connect(&model->redis) < 0; attempt++) {
		if (attempt == START_ATTEMPTS)
			errx(EXIT_FAILURE, "%s", error_message());
		usleep(10000);
	}
	model->admin = redisConnectUnix(model->endpoint.address);
}

void model_stop(struct model *model)
{
	redis_disconnect(&model->redis);
	redisFree(model->admin);
	kill(model->redis_pid, SIGKILL);
	waitpid(model->redis_pid, NULL, 0);
	unlink(model->endpoint.address);
	rmdir(model->directory);
	free(model->hosts);
}

const redisReply *model_command(struct model *model, const char *format, ...)
{
	static redisReply *reply;
	va_list arguments;

	freeReplyObject(reply);
	va_start(arguments, format);
	reply = redisvCommand(model->admin, format, arguments);
	va_end(arguments);
	if (!reply || reply->type == REDIS_REPLY_ERROR)
		errx(EXIT_FAILURE, "%s: %s", format, reply ? reply->str : model->admin->errstr);
	return reply;
}

double model_info(struct model *model, const char *line, const char *field)
{
	const char *text = strstr(model_command(model, "INFO everything")->str, line);

	text = text ? strstr(text, field) : NULL;
	return text ? strtod(text + strlen(field), NULL) : 0;
}

void model_reset(struct model *model, size_t count, double rate)
{
	model_command(model, "FLUSHALL");
	free(model->hosts);
	model->hosts = allocate(count, sizeof(*model->hosts));
	model->count = count;
	model->now = model->pool_time = clock_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < count; i++) {
		struct model_host *host = &model->hosts[i];

		host->kernel.limit = (struct limit){
			.name = "total",
			.pool = "web",
			.rate = {(uint64_t)round(rate * RATE_ONE_PER_SECOND), RATE_PACKETS},
		};
		snprintf(host->shared.name, sizeof(host->shared.name),
			 "host%zu/eth0/total@00000000-0000-f0000000", i);
		host->redis = &model->redis;
		host->ticked_at = model->now;
	}
}

double model_share(const struct model *model, size_t host)
{
	const struct limit *limit = &model->hosts[host].kernel.limit;
	double amount = (double)limit->rate.amount;

	if (limit->lease.renewed && model->now < limit->lease.end)
		amount = fmin(amount, (double)limit->lease.share);
	else if (limit->lease.renewed)
		amount = fmin(amount, (double)limit->lease.pool_rate) / (double)limit->lease.hosts;
	return amount / RATE_ONE_PER_SECOND;
}

double model_passing(const struct model *model, size_t host)
{
	return fmin(model->hosts[host].demand, model_share(model, host));
}

static double sum_over_hosts(const struct model *model, double (*of)(const struct model *, size_t))
{
	double sum = 0;

	for (size_t i = 0; i < model->count; i++)
		sum += of(model, i);
	return sum;
}

double model_sum_of_shares(const struct model *model)
{
	return sum_over_hosts(model, model_share);
}

double model_all_passing(const struct model *model)
{
	return sum_over_hosts(model, model_passing);
}

/* The script takes a wall clock that has stepped back for one that has stood still. */
static void set_pool_clock(struct model *model)
{
	uint64_t step = (model->now - model->pool_time) / NS_PER_MS;

	model->pool_time += step * NS_PER_MS;
	model_command(model, "EVAL %s 1 " MODEL_KEY("state") " %d",
		      "if redis.call('EXISTS', KEYS[1]) == 1 then "
		      "redis.call('HSET', KEYS[1], 'wall', 1e15) "
		      "redis.call('HINCRBY', KEYS[1], 'clock', ARGV[1]) end",
		      (int)step);
}

static void renew(struct model *model, struct model_host *host)
{
	if (!model->real_time)
		set_pool_clock(model);
	if (pool_connect(host->redis) < 0)
		errx(EXIT_FAILURE, "%s", error_message());
	pool_queue_renewal(host->redis, &host->shared);
	if (pool_receive_grant(host->redis, &host->shared, &host->grant) < 0)
		errx(EXIT_FAILURE, "%s", error_message());
	host->kernel.limit.lease = host->grant.lease;
	model->renewals++;
}

static void carry_traffic(struct model *model, size_t index)
{
	struct model_host *host = &model->hosts[index];
	struct lb_limit_counters *counters = &host->kernel.counters;
	double seconds = (double)(model->now - host->ticked_at) / NS_PER_SECOND;

	host->offered += host->demand * seconds;
	host->passed += model_passing(model, index) * seconds;
	host->ticked_at = model->now;
	counters->passed.packets = counters->passed.bytes = (uint64_t)host->passed;
	counters->dropped.packets = counters->dropped.bytes =
		(uint64_t)(host->offered - host->passed);
}

static void advance(struct model *model, uint64_t moment)
{
	struct timespec wake = {(time_t)(moment / NS_PER_SECOND), (long)(moment % NS_PER_SECOND)};

	if (model->real_time)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
	model->now = model->real_time ? clock_ns(CLOCK_MONOTONIC) : moment;
}

void model_run(struct model *model, double seconds)
{
	uint64_t start = model->now;
	uint64_t turns = (uint64_t)(seconds * DEMAND_STEPS) * model->count;
	double sum = model_sum_of_shares(model);

	for (uint64_t turn = 0; turn < turns; turn++) {
		size_t index = turn % model->count;
		struct model_host *host = &model->hosts[index];

		advance(model, start + (turn + 1) * SHARED_LIMIT_TICK / model->count);
		carry_traffic(model, index);
		shared_limit_observe(&host->shared, &host->kernel, model->now);
		if (host->silent || !shared_limit_is_due(&host->shared))
			continue;
		sum -= model_share(model, index);
		renew(model, host);
		sum += model_share(model, index);
		model->highest_sum = fmax(model->highest_sum, sum);
	}
}

void model_fair_rates(const struct model *model, double rate, double *fair)
{
	double low = 0, high = rate;

	for (int halving = 0; halving < 50; halving++) {
		double level = (low + high) / 2, sum = 0;

		for (size_t i = 0; i < model->count; i++)
			sum += fair[i] = fmin(model->hosts[i].demand, level);
		*(sum > rate ? &high : &low) = level;
	}
}
